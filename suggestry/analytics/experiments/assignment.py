"""Which variant a request is in. It follows from the reader's first id alone, so every worker agrees."""

from bisect import bisect
from dataclasses import dataclass, replace
from hashlib import blake2b
from itertools import accumulate
from typing import NamedTuple

from sqlalchemy import Connection

from suggestry.analytics.experiments.definition import Variant
from suggestry.analytics.experiments.differences import Differences
from suggestry.analytics.experiments.store import StartedExperiment, list_adopted, list_experiments
from suggestry.bundle.settings import DEFAULT_CLIENT, ClientSettings, OnlineSettings
from suggestry.recommend.live.state import LiveState
from suggestry.recommend.query import Query
from suggestry.recommend.routes import MOST_READ
from suggestry.recommend.rules.actions import NamedRules
from suggestry.recommend.stages import Route
from suggestry.storage.eventlog.controls import CachedControls
from suggestry.storage.transactions import Transactions


@dataclass(frozen=True)
class Treatment:
    """What adopted variants, and any that the reader is assigned to, do to a request."""

    settings: ClientSettings
    is_baseline: bool = False
    rules: NamedRules = ()
    variant: str | None = None
    """The reader's variant. It, `experiment` and `differences` are None outside a running experiment."""
    experiment: int | None = None
    differences: Differences | None = None

    def with_variant(self, variant: Variant, rule_prefix: str) -> "Treatment":
        """A variant adds its settings and rules to these. Whether lists are the baseline's is up to it alone."""
        rules = (*self.rules, *variant.named_rules(rule_prefix))
        return Treatment(variant.settings_over(self.settings), bool(variant.baseline), rules)

    def apply(self, route: Route, query: Query) -> tuple[Route, Query]:
        if self.is_baseline:
            route = MOST_READ.get(route.name, route)
        return route, replace(query, settings=self.settings, rules=(*self.rules, *query.rules))

    def counted_in(self, route: Route, query: Query) -> int | None:
        """The experiment's number, if lists of this route count toward the result."""
        return self.experiment if self.differences and self.differences.reach(route) else None


def adopted_treatments(db: Connection, settings: OnlineSettings) -> dict[str, Treatment]:
    """By client, what its adopted variants add up to."""
    found: dict[str, Treatment] = {}
    for each in list_adopted(db):
        assert each.adopted
        client, name = each.experiment.client, each.adopted.variant
        before = found.get(client) or Treatment(settings.client(client))
        found[client] = before.with_variant(each.experiment.variants[name], f"{each.id}/{name}/")
    return found


class Split:
    """One experiment's readers, among its variants."""

    def __init__(self, started: StartedExperiment, usual: Treatment) -> None:
        self._salt = f"{started.number} {started.id}\n"
        self._ends = [2**64 * share for share in accumulate(started.experiment.shares[:-1])]
        differences = Differences.of(started.experiment)
        self._treatments = [
            replace(
                usual.with_variant(variant, f"{started.id}/{name}/"),
                variant=name,
                experiment=started.number,
                differences=differences,
            )
            for name, variant in started.experiment.variants.items()
        ]

    def treatment_of(self, first_id: str) -> Treatment:
        hashed = blake2b((self._salt + first_id).encode(errors="replace"), digest_size=8).digest()
        return self._treatments[bisect(self._ends, int.from_bytes(hashed))]


class _ByClient(NamedTuple):
    adopted: dict[str, Treatment]
    splits: dict[str, Split]


class RunningExperiments:
    """A worker's copy of the running experiments and the adopted variants, for one live state."""

    def __init__(self, live: LiveState) -> None:
        self._live, self._by_client = live, CachedControls(self._load, _ByClient({}, {}))

    async def treatment_of(self, query: Query, database: Transactions) -> Treatment | None:
        """A reader with no id is in no experiment, since they could not be kept in one variant."""
        adopted, splits = await self._by_client.as_of(self._live.controls_offset, database)
        client = query.client or DEFAULT_CLIENT
        if query.user_id and (split := splits.get(client)):
            return split.treatment_of(self._live.sign_ins.first_id(query.user_id))
        return adopted.get(client)

    def _load(self, db: Connection) -> _ByClient:
        settings = self._live.release.settings
        adopted = adopted_treatments(db, settings)
        running = {each.experiment.client: each for each in list_experiments(db) if not each.stopped}
        splits = {
            client: Split(each, adopted.get(client) or Treatment(settings.client(client)))
            for client, each in running.items()
        }
        return _ByClient(adopted, splits)
