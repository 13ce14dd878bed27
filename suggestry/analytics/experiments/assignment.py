"""Which variant a request is in. It follows from the reader's first id alone, so every worker agrees."""

from bisect import bisect
from dataclasses import dataclass, replace
from hashlib import blake2b
from itertools import accumulate

from sqlalchemy import Connection

from suggestry.analytics.experiments.differences import Differences
from suggestry.analytics.experiments.store import StartedExperiment, list_experiments
from suggestry.bundle.settings import DEFAULT_CLIENT, ClientSettings
from suggestry.recommend.live.state import LiveState
from suggestry.recommend.query import Query
from suggestry.recommend.routes import MOST_READ
from suggestry.recommend.rules.actions import NamedRules
from suggestry.recommend.stages import Route
from suggestry.storage.eventlog.controls import CachedControls
from suggestry.storage.transactions import Transactions


@dataclass(frozen=True)
class Treatment:
    """What one variant does to a request."""

    experiment: int
    variant: str
    is_baseline: bool
    settings: ClientSettings | None
    rules: NamedRules
    differences: Differences

    def apply(self, route: Route, query: Query) -> tuple[Route, Query]:
        if self.is_baseline:
            route = MOST_READ.get(route.name, route)
        if self.settings or self.rules:
            query = replace(query, settings=self.settings, rules=(*self.rules, *query.rules))
        return route, query

    def counted_in(self, route: Route, query: Query) -> int | None:
        """The experiment's number, if lists of this route count toward the result."""
        return self.experiment if self.differences.reach(route) else None


class Split:
    """One experiment's readers, among its variants."""

    def __init__(self, started: StartedExperiment, usual: ClientSettings) -> None:
        self._salt = f"{started.number} {started.id}\n"
        self._ends = [2**64 * share for share in accumulate(started.experiment.shares[:-1])]
        differences = Differences.of(started.experiment)
        self._treatments = [
            Treatment(
                started.number,
                name,
                bool(variant.baseline),
                variant.settings_over(usual) if variant.settings else None,
                variant.named_rules(f"{started.id}/{name}/"),
                differences,
            )
            for name, variant in started.experiment.variants.items()
        ]

    def treatment_of(self, first_id: str) -> Treatment:
        hashed = blake2b((self._salt + first_id).encode(errors="replace"), digest_size=8).digest()
        return self._treatments[bisect(self._ends, int.from_bytes(hashed))]


class RunningExperiments:
    """A worker's copy of the running experiments, for one live state."""

    def __init__(self, live: LiveState) -> None:
        self._live, self._splits = live, CachedControls(self._load_splits, dict[str, Split]())

    async def treatment_of(self, query: Query, database: Transactions) -> Treatment | None:
        """A reader with no id is in no experiment, since they could not be kept in one variant."""
        splits = await self._splits.as_of(self._live.controls_offset, database)
        if not (query.user_id and (split := splits.get(query.client or DEFAULT_CLIENT))):
            return None
        return split.treatment_of(self._live.sign_ins.first_id(query.user_id))

    def _load_splits(self, db: Connection) -> dict[str, Split]:
        running = {each.experiment.client: each for each in list_experiments(db) if not each.stopped}
        return {client: Split(each, self._live.release.settings.client(client)) for client, each in running.items()}
