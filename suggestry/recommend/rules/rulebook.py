"""A worker's copy of the saved rules, and the policies that requests have needed lately."""

from math import inf
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from suggestry.bundle.settings import DEFAULT_CLIENT
from suggestry.core.arrays import Indices, with_room
from suggestry.core.matrices.memos import once_each
from suggestry.recommend.live.state import LiveState
from suggestry.recommend.rules.actions import CAPPED_COLUMNS, Cap, Conditional, NamedRules, Require, Rule
from suggestry.recommend.rules.conditions import MET, parse_condition
from suggestry.recommend.rules.judging import TICK_SECONDS, Judge, tick_of
from suggestry.recommend.rules.policy import Policy
from suggestry.recommend.rules.store import load_rules
from suggestry.storage.eventlog.controls import CachedControls
from suggestry.storage.transactions import Transactions

_POLICIES_KEPT = 64


class _Saved(NamedTuple):
    rules: NamedRules
    clients: set[str | None]
    """The clients that the rules name."""

    @classmethod
    def load(cls, db: Connection) -> "_Saved":
        return cls(rules := load_rules(db), {rule.client for _, rule in rules})


class _Cached(NamedTuple):
    policy: Policy | None
    saved: NamedRules
    since: float
    until: float
    """When a rule next comes into force or lapses, or a condition's clock moves."""


class Rulebook:
    """The rules, as they bear on one live catalogue."""

    def __init__(self, live: LiveState) -> None:
        self._catalogue, self._judge = live.catalogue, Judge(live.release, live.catalogue)
        self.saved = CachedControls(_Saved.load, _Saved((), set()))
        self._cached: dict[tuple[str | None, str | None, NamedRules], _Cached] = {}

    async def check(self, rule: Rule, now: float) -> None:
        """Refuse a rule that does not fit the site's items."""
        if isinstance(rule, Cap):
            await self._judge.require_columns([rule.by], CAPPED_COLUMNS)
        elif isinstance(rule, Conditional):
            await self._judge.checked(parse_condition(rule.where), now)

    async def items_meeting(self, where: str, now: float) -> Indices:
        """The items that meet a condition, among those that a list could show."""
        judgement = await self._judge.checked(parse_condition(where), now)
        await self._judge.catch_up([judgement], now)
        verdicts = with_room(judgement.verdicts, self._catalogue.room)
        showable = np.flatnonzero(self._catalogue.facts.recommendable).astype(np.int32)
        return showable.compress(verdicts[showable] == MET)

    async def policy(
        self, now: float, client: str | None = None, where: str | None = None, extra: NamedRules = ()
    ) -> Policy | None:
        """What holds for a request, or None if nothing does. An extra rule replaces a saved one with the same id."""
        client, saved = client or DEFAULT_CLIENT, self.saved.value
        key = (client if extra or client in saved.clients else None, where, extra)
        cached = self._cached.get(key)
        if not (cached and cached.saved is saved.rules and cached.since <= now < cached.until):
            cached = await self._make(now, client, where, extra)
        self._cached.pop(key, None)
        self._cached[key] = cached
        if len(self._cached) > _POLICIES_KEPT:
            del self._cached[next(iter(self._cached))]
        if cached.policy:
            await cached.policy.judge_changes()
        return cached.policy

    async def _make(self, now: float, client: str, where: str | None, extra: NamedRules) -> _Cached:
        saved, judgements, replaced = self.saved.value.rules, {}, dict(extra)
        kept = (each for each in saved if each[0] not in replaced)  # Extra rules are the latest, as if just saved.
        rules = [each for each in (*kept, *replaced.items()) if each[1].client in (None, client)]
        moments = [-inf, inf, *(moment for _, rule in rules for moment in rule.period)]
        rules = [(rule_id, rule) for rule_id, rule in rules if rule.state_at(now) == "in_force"]
        if where:
            judgements[where] = await self._judge.checked(parse_condition(where), now)
            rules.append(("", Require(where)))
        conditions = {parse_condition(rule.where) for _, rule in rules if isinstance(rule, Conditional)}
        judgements |= await self._judge.judgements(conditions, now)
        if any(each.uses_clock for each in conditions):
            moments += [tick_of(now), tick_of(now) + TICK_SECONDS]
        policy = Policy(tuple(rules), judgements, self._judge, self._catalogue, now) if rules else None
        since, until = max(each for each in moments if each <= now), min(each for each in moments if each > now)
        return _Cached(policy, saved, since, until)


@once_each
def _kept_with(live: LiveState) -> Rulebook:
    """Kept beside each state and not in it, since a state follows from the log alone and goes into checkpoints."""
    return Rulebook(live)


async def rulebook_of(live: LiveState, database: Transactions) -> Rulebook:
    """The state's rulebook, with every change that the state has heard of."""
    rulebook = _kept_with(live)
    await rulebook.saved.as_of(live.controls_offset, database)
    return rulebook
