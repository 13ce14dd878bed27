"""A policy: the rules in force for one client, combined into arrays so that more rules cost a request no more."""

import asyncio
from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple

import msgspec
import numpy as np

from suggestry.core.arrays import Floats, Indices, Mask, with_room
from suggestry.ranking.caps import Tally
from suggestry.recommend.live.catalogue import Catalogue
from suggestry.recommend.rules.actions import CAPPED_COLUMNS, Boost, Cap, Exclude, NamedRules, Pin, Require
from suggestry.recommend.rules.conditions import MET, UNMET
from suggestry.recommend.rules.judging import Judge, Judgement

_MOST_BOOST = 1e12


class Pinned(NamedTuple):
    position: int
    rule_id: str


class Policy:
    """What the rules allow, boost, pin and cap. It follows the catalogue, so ask again after an `await`.

    An item that has changed since `judge_changes` passes no `exclude` or `require` rule until the next call.
    Items are numbered by record, so ask about the translation that is shown. Only `pins` are by work.
    """

    def __init__(
        self, rules: NamedRules, judgements: Mapping[str, Judgement], judge: Judge, catalogue: Catalogue, now: float
    ) -> None:
        self._judgements, self._judge, self._catalogue, self._now = judgements, judge, catalogue, now
        self._filters = [rule for _, rule in rules if isinstance(rule, Exclude | Require)]
        boosts = [(rule_id, rule) for rule_id, rule in rules if isinstance(rule, Boost)]
        self._boosts = sorted(boosts, key=lambda each: abs(np.log(each[1].factor)))
        pins = [(rule_id, rule) for rule_id, rule in reversed(rules) if isinstance(rule, Pin)]
        self._pin_rules = sorted(pins, key=lambda each: each[1].position)
        caps = [rule for _, rule in rules if isinstance(rule, Cap)]
        self._caps = {cap.by: min(each.most for each in caps if each.by == cap.by) for cap in caps}
        self._groups: dict[int, list[tuple[Hashable, int]]] = {}
        self._pins: dict[int, Pinned] = {}
        self._judging = asyncio.Lock()
        self._fold(None)

    async def judge_changes(self) -> None:
        """Evaluate the conditions on the items that have changed up to now."""
        if self._judged < (revision := self._catalogue.revision):
            async with self._judging:
                if self._judged_revision() < revision:
                    await self._judge.catch_up(self._judgements.values(), self._now)

    @property
    def allowed(self) -> Mask:
        """For each item, whether the rules let a list show it. The caller must not change it."""
        self._catch_up()
        return self._allowed

    @property
    def pins(self) -> Mapping[int, Pinned]:
        """The pinned items, in order of position. Of two at one position, the later rule comes first."""
        self._catch_up()
        return self._pins

    def factors(self, items: Indices) -> Floats | None:
        """The product of the boosts on each item. None if there are no boosts."""
        self._catch_up()
        return self._factors.take(items) if self._boosts else None

    def strongest_boost(self, item: int) -> str | None:
        """The id of the rule that changes an item's score most."""
        place = self._strongest.item(item) if self._boosts else -1
        return self._boosts[place][0] if place >= 0 else None

    def tally(self, listed: Iterable[int], records: Indices | None = None) -> Tally | None:
        """The caps' counts for a list that has these items so far. None if there are no caps."""
        self._catch_up()
        return Tally(self._capped_groups, listed, records) if self._caps else None

    def _capped_groups(self, item: int) -> list[tuple[Hashable, int]]:
        """The capped groups that an item is in, each with its limit. They are read from its card when first needed."""
        if (groups := self._groups.get(item)) is None:
            card, groups = msgspec.json.decode(self._catalogue.id_and_card(item)[1]), []
            for column, most in self._caps.items():
                values = (card if column in CAPPED_COLUMNS else card["metadata"]).get(column) or ()
                names = {each.casefold() for each in ([values] if isinstance(values, str) else values)}
                groups += [((column, name), most) for name in names]
            self._groups[item] = groups
        return groups

    def _catch_up(self) -> None:
        catalogue = self._catalogue
        if self._judged != catalogue.revision and self._folded != (catalogue.revision, self._judged_revision()):
            self._fold(catalogue.changed_since(self._judged) if len(self._allowed) == catalogue.room else None)

    def _judged_revision(self) -> int:
        """The revision of the catalogue up to which every condition has been evaluated."""
        return min((each.revision for each in self._judgements.values()), default=self._catalogue.revision)

    def _fold(self, changed: Indices | None) -> None:
        """Recompute the arrays for the changed items, or for all if `changed` is None."""
        catalogue = self._catalogue
        self._judged: int = self._judged_revision()
        self._folded = catalogue.revision, self._judged
        for each in self._judgements.values():
            each.verdicts = with_room(each.verdicts, catalogue.room)
        if changed is None:
            items, boosted = np.arange(catalogue.room, dtype=np.int32), catalogue.room if self._boosts else 0
            self._allowed: Mask = np.empty(catalogue.room, bool)
            self._factors: Floats = np.empty(boosted)
            self._strongest = np.empty(boosted, np.int16)
            self._groups.clear()
        else:
            items = np.unique(changed)
            for item in items.tolist():
                self._groups.pop(item, None)

        allowed = np.ones(len(items), bool)
        for rule in self._filters:  # An item on which a condition fails passes neither kind.
            allowed &= self._judgements[rule.where].verdicts[items] == (MET if isinstance(rule, Require) else UNMET)
        self._allowed[items] = allowed
        if self._filters:
            self._allowed[self._judge.changed_since(self._judged)] = False
        if self._boosts:
            self._fold_boosts(items)

        self._pins = {}
        for rule_id, pin in self._pin_rules:
            for item in catalogue.works_of([str(pin.item_id)]):
                self._pins.setdefault(item, Pinned(pin.position, rule_id))

    def _fold_boosts(self, items: Indices) -> None:
        self._factors[items], self._strongest[items] = 1, -1
        for place, (_, boost) in enumerate(self._boosts):
            met = items[self._judgements[boost.where].verdicts[items] == MET]
            self._factors[met] = (self._factors[met] * boost.factor).clip(1 / _MOST_BOOST, _MOST_BOOST)
            self._strongest[met] = place
