"""What a browser gets of a page's lists: the columns that the settings name, and the tokens with which it reports."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import msgspec

from serving.browser.readers import BrowserReader
from suggestry.core.times import DAY
from suggestry.delivery.lists import Answer
from suggestry.delivery.portal.tokens import Signer, WidgetPass
from suggestry.site.settings.browser import OWN
from suggestry.storage.eventlog.traces import Trace, token_of

_REPORTING_SECONDS = 7 * DAY
_VISITOR_SECONDS = 390 * DAY


class BrowserItem(msgspec.Struct):
    """An item of a list. It has no reason, since a reason may quote any column or name other readers."""

    rank: int
    resource: dict[str, Any]
    token: str | None


class BrowserList(msgspec.Struct, omit_defaults=True):
    recommendations: list[BrowserItem]
    variant: str | None = None


class BrowserBatch(msgspec.Struct):
    lists: list[BrowserList]
    visitor_token: str | None = None
    """For the browser to keep. A member has none."""
    member_tag: str | None = None
    """Stands for the member, so that their other pages can tell when they have signed out. It opens nothing."""
    view_token: str | None = None
    """With which to report a `view` or a `finish` of the page, if the page is an item's."""
    convert_token: str | None = None


@dataclass(frozen=True)
class Exposure:
    columns: tuple[str, ...]
    signer: Signer
    reader: BrowserReader | None
    """None without consent, and there are then no tokens."""
    device: str | None
    issued: float = field(default_factory=lambda: datetime.now(UTC).timestamp())

    def of_page(self, lists: list[BrowserList], item_id: str | None) -> BrowserBatch:
        if not self.reader:
            return BrowserBatch(lists)
        visitor, token = self.reader.visitor, self._token(item_id)
        return BrowserBatch(
            lists,
            visitor_token=self.signer.sign(visitor, _VISITOR_SECONDS) if visitor else None,
            member_tag=None if visitor else self.signer.seal(f"member {self.reader.id}")[:16],
            view_token=token if item_id else None,
            convert_token=token,
        )

    def of_list(self, found: Answer, trace: Trace | None = None) -> BrowserList:
        """Only a list on which the variants differ names its variant, since only such a list enrols its reader."""
        items, trace_token = [], token_of(trace.id) if trace else None
        for rank, entry in enumerate(found.page.entries, found.first_rank):
            token = self._token(entry.id, trace_token, trace.client, rank) if trace else None
            items.append(BrowserItem(rank, _public_columns(entry.card, self.columns), token))
        return BrowserList(items, found.variant if trace and found.experiment is not None else None)

    def _token(
        self, item_id: str | None, trace_token: str | None = None, client: str | None = None, rank: int | None = None
    ) -> str:
        assert self.reader
        visitor = self.reader.visitor
        shown = visitor.handle if visitor else self.reader.id, trace_token, client, self.device, item_id
        claim = WidgetPass(*shown, self.reader.revocations, rank, is_visitor=bool(visitor), issued=self.issued)
        return self.signer.sign(claim, _REPORTING_SECONDS)


@lru_cache(maxsize=5_000)
def _public_columns(card: bytes, columns: tuple[str, ...]) -> dict[str, Any]:
    whole = msgspec.json.decode(card)
    own = {name: value for name, value in whole["metadata"].items() if OWN + name in columns}
    return {name: value for name, value in whole.items() if name == "id" or name in columns} | {"metadata": own}
