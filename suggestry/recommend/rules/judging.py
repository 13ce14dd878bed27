"""Evaluate conditions on every item of the live catalogue, and again on the items that change."""

import asyncio
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakValueDictionary

import numpy as np
import pyarrow as pa

from suggestry.bundle.release import Item, Release
from suggestry.core.arrays import Indices, with_room
from suggestry.core.section import unknown
from suggestry.recommend.live.catalogue import Catalogue
from suggestry.recommend.rules.actions import BadRuleError
from suggestry.recommend.rules.conditions import STANDARD_COLUMNS, Condition, Verdicts, evaluate, own_columns_in

TICK_SECONDS = 60
"""A condition's clock moves in steps of this length."""


@dataclass
class Judgement:
    """One condition's verdicts on the whole catalogue."""

    condition: Condition
    verdicts: Verdicts
    """By item number."""
    revision: int
    """The revision of the catalogue that the verdicts are about."""


class Judge:
    """Evaluates conditions on a live catalogue. Every query runs in a thread, since any item may make it slow."""

    def __init__(self, release: Release, catalogue: Catalogue) -> None:
        self._released, self._catalogue = release.parts["items"], catalogue
        self._in_use = WeakValueDictionary[tuple[str, float], Judgement]()
        self._judging, self._checking = asyncio.Lock(), asyncio.Lock()

    async def judgements(self, conditions: Collection[Condition], now: float) -> dict[str, Judgement]:
        """Each condition's judgement, by its text. One is reused for as long as any policy holds it."""
        async with self._judging:
            found = {each.text: known for each in conditions if (known := self._in_use.get(key_of(each, now)))}
            missing = [each for each in conditions if each.text not in found]
            return found | (await self._judge_all(missing, now, strict=False) if missing else {})

    async def checked(self, condition: Condition, now: float) -> Judgement:
        """Refuse a condition that names an unknown column, fails on any item, or is slow."""
        async with self._checking:
            if known := self._in_use.get(key_of(condition, now)):
                return known
            await self.require_columns(condition.own_columns, STANDARD_COLUMNS)
            return (await self._judge_all([condition], now, strict=True))[condition.text]

    async def require_columns(self, names: Collection[str], standard: Sequence[str]) -> None:
        """Refuse a name that is neither among these standard columns nor one of the site's own."""
        if not (others := set(names).difference(standard)):
            return
        changed = list(self._catalogue.changed_items().values())
        own = await asyncio.to_thread(lambda: self._own_columns | own_columns_in(self._table(changed, ["metadata"])))
        if missing := others - own:
            raise BadRuleError(f"There is an {unknown('column', min(missing)[:100], [*standard, *own])}.")

    async def catch_up(self, judgements: Iterable[Judgement], now: float) -> None:
        """Judge the items that have changed, in one query."""
        catalogue, revision, room = self._catalogue, self._catalogue.revision, self._catalogue.room
        if not (behind := [each for each in judgements if each.revision < revision]):
            return
        numbers = self.changed_since(min(each.revision for each in behind))
        # Any record of a work may be shown, as a translation. Other items will change again before they are shown.
        numbers = numbers[catalogue.facts.recommendable[numbers] | (catalogue.facts.work[numbers] != numbers)]
        conditions = [each.condition for each in behind]
        items = self._table(map(catalogue.item, numbers.tolist()), _columns(conditions))
        found = await asyncio.to_thread(evaluate, conditions, items, tick_of(now)) if len(numbers) else None
        for place, each in enumerate(behind):
            if each.revision < revision:  # Another policy that shares it may have got further meanwhile.
                each.verdicts, each.revision = with_room(each.verdicts, room), revision
                if found:
                    each.verdicts[numbers] = found[place]

    def changed_since(self, revision: int) -> Indices:
        """The items that may have changed since a revision of the catalogue."""
        changed = self._catalogue.changed_since(revision)
        return np.fromiter(self._catalogue.changed_items(), np.int32) if changed is None else np.unique(changed)

    async def _judge_all(self, conditions: list[Condition], now: float, *, strict: bool) -> dict[str, Judgement]:
        revision, room, changed = self._catalogue.revision, self._catalogue.room, self._catalogue.changed_items()
        columns = _columns(conditions)

        def judge() -> list[Verdicts]:
            unchanged = np.setdiff1d(np.arange(len(self._released)), list(changed))
            released = self._released.select(columns).take(unchanged)
            items = pa.concat_tables([released, self._table(changed.values(), columns)])
            verdicts = np.zeros((len(conditions), room), np.int8)
            verdicts[:, [*unchanged.tolist(), *changed]] = evaluate(conditions, items, tick_of(now), strict=strict)
            return list(verdicts)

        found = {}
        for condition, verdicts in zip(conditions, await asyncio.to_thread(judge), strict=True):
            found[condition.text] = self._in_use[key_of(condition, now)] = Judgement(condition, verdicts, revision)
        return found

    @cached_property
    def _own_columns(self) -> set[str]:
        return own_columns_in(self._released.select(["metadata"]))

    def _table(self, items: Iterable[Item], columns: list[str]) -> pa.Table:
        return pa.Table.from_pylist(list(items), self._released.select(columns).schema)


def tick_of(now: float) -> float:
    return now // TICK_SECONDS * TICK_SECONDS


def key_of(condition: Condition, now: float) -> tuple[str, float]:
    """What a condition's verdicts depend on, besides the rows."""
    return condition.text, tick_of(now) if condition.uses_clock else 0


def _columns(conditions: Iterable[Condition]) -> list[str]:
    return sorted({"item_id", "metadata"}.union(*(each.standard_columns for each in conditions)))
