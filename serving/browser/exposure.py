"""What a browser gets of a list: the columns that the settings name, and the tokens with which it reports."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from serving.browser.readers import BrowserReader
from suggestry.core.times import DAY
from suggestry.delivery.portal.tokens import Signer, WidgetShowing
from suggestry.recommend.responses import ServedList
from suggestry.site.settings.browser import OWN

_REPORTING_SECONDS = 7 * DAY


class BrowserItem(msgspec.Struct):
    """It has no reason, whose words may quote any column, or name other readers."""

    rank: int
    resource: dict[str, Any]
    token: str | None


class BrowserList(msgspec.Struct, omit_defaults=True):
    recommendations: list[BrowserItem]
    variant: str | None = None


@dataclass(frozen=True)
class Exposure:
    columns: Sequence[str]
    signer: Signer
    reader: BrowserReader | None
    device: str
    in_experiments: Collection[str]
    """The trace tokens of the lists that count toward an experiment."""

    def of_list(self, served: ServedList, client: str | None) -> BrowserList:
        cards = [(each.rank, self._listed(msgspec.json.decode(each.resource))) for each in served.recommendations]
        items = [BrowserItem(rank, card, self.token(card["id"], served.trace_token, client)) for rank, card in cards]
        return BrowserList(items, served.variant)

    def token(self, item_id: str, trace_token: str | None = None, client: str | None = None) -> str | None:
        if not self.reader:
            return None
        reader, is_visitor = self.reader, self.reader.visitor_token is not None
        shown = reader.id, trace_token, client, self.device, item_id
        showing = WidgetShowing(*shown, reader.revocations, is_visitor, trace_token in self.in_experiments)
        return self.signer.sign(showing, _REPORTING_SECONDS)

    def _listed(self, card: dict[str, Any]) -> dict[str, Any]:
        own = {name: value for name, value in card["metadata"].items() if OWN + name in self.columns}
        return {name: value for name, value in card.items() if name == "id" or name in self.columns} | {"metadata": own}
