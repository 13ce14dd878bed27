"""A worker's copy of the saved rules, and the policies that requests have needed lately."""

from math import inf
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from suggestry.bundle.settings import DEFAULT_CLIENT
from suggestry.core.arrays import Indices, with_room
from suggestry.core.matrices.memos import once_each
from suggestry.data.tables import ANYONE
from suggestry.recommend.live.state import LiveState
from suggestry.recommend.rules.actions import (
    CAPPED_COLUMNS,
    Cap,
    Conditional,
    NamedRules,
    Require,
    Rule,
    check_family,
    covers,
)
from suggestry.recommend.rules.conditions import MET, parse_condition
from suggestry.recommend.rules.judging import TICK_SECONDS, Judge, Judgement, tick_of
from suggestry.recommend.rules.policy import Policy
from suggestry.recommend.rules.readers import Audience, ReaderJudge, parse_readers
from suggestry.recommend.rules.store import load_rules
from suggestry.storage.eventlog.controls import CachedControls
from suggestry.storage.transactions import Transactions

_POLICIES_KEPT = 64


class _Saved(NamedTuple):
    rules: NamedRules
    clients: set[str]
    """The clients and families that the rules name."""
    families: list[str]
    """The narrowest first."""

    @classmethod
    def load(cls, db: Connection) -> "_Saved":
        rules = load_rules(db)
        clients = {rule.client for _, rule in rules if rule.client}
        return cls(rules, clients, sorted((each for each in clients if each.endswith("*")), key=len, reverse=True))

    def narrowest(self, client: str) -> str | None:
        """The client itself if a rule names it, or else its narrowest family, which has the same rules."""
        return (
            client if client in self.clients else next((each for each in self.families if covers(each, client)), None)
        )


class _Key(NamedTuple):
    client: str | None
    where: str | None
    extra: NamedRules
    met: frozenset[str] = frozenset()
    """The `readers` conditions that the reader meets."""


class _Cached(NamedTuple):
    policy: Policy | None
    audiences: list[Audience]
    judgements: dict[str, Judgement]
    """Those of other readers' rules too, which are kept so that their policies can be made with no query."""
    saved: NamedRules
    since: float
    until: float
    """When a rule next comes into force or lapses, or a condition's clock moves."""


class Rulebook:
    """The rules, as they bear on one live catalogue."""

    def __init__(self, live: LiveState) -> None:
        self._catalogue, self._judge = live.catalogue, Judge(live.release, live.catalogue)
        self._readers = ReaderJudge(live)
        self.saved = CachedControls(_Saved.load, _Saved((), set(), []))
        self._cached: dict[_Key, _Cached] = {}

    async def check(self, rule: Rule, now: float) -> None:
        """Refuse a rule that does not fit the site's items and users."""
        if rule.client:
            check_family(rule.client)
        if rule.readers is not None:
            await self._readers.check(parse_readers(rule.readers), now)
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
        self,
        now: float,
        client: str | None = None,
        where: str | None = None,
        extra: NamedRules = (),
        user_id: str | None = None,
    ) -> Policy | None:
        """What holds for a request, or None if nothing does. An extra rule replaces a saved one with the same id."""
        client = client or DEFAULT_CLIENT
        key = _Key(client if extra else self.saved.value.narrowest(client), where, extra)
        cached = await self._current(key, now)
        if cached.audiences and (met := await self._readers.conditions_met(cached.audiences, user_id or ANYONE)):
            cached = await self._current(key._replace(met=met), now)
        if cached.policy:
            await cached.policy.judge_changes()
        return cached.policy

    async def common_policy(self, now: float) -> Policy | None:
        """What holds for every client and every reader, or None if nothing does."""
        if policy := (await self._current(_Key(self.saved.value.narrowest("*"), None, ()), now)).policy:
            await policy.judge_changes()
        return policy

    async def _current(self, key: _Key, now: float) -> _Cached:
        cached = self._cached.get(key)
        if not (cached and cached.saved is self.saved.value.rules and cached.since <= now < cached.until):
            cached = await self._make(key, now)
        self._cached.pop(key, None)
        self._cached[key] = cached
        if len(self._cached) > _POLICIES_KEPT:
            del self._cached[next(iter(self._cached))]
        return cached

    async def _make(self, key: _Key, now: float) -> _Cached:
        saved, judgements, replaced = self.saved.value.rules, {}, dict(key.extra)
        kept = (each for each in saved if each[0] not in replaced)  # Extra rules are the latest, as if just saved.
        rules = [each for each in (*kept, *replaced.items()) if covers(each[1].client, key.client)]
        moments = [-inf, inf, *(moment for _, rule in rules for moment in rule.period)]
        rules = [(rule_id, rule) for rule_id, rule in rules if rule.state_at(now) == "in_force"]
        if key.where:
            judgements[key.where] = await self._judge.checked(parse_condition(key.where), now)
            rules.append(("", Require(key.where)))
        on_items = {parse_condition(rule.where) for _, rule in rules if isinstance(rule, Conditional)}
        on_readers = {parse_readers(rule.readers) for _, rule in rules if rule.readers}
        judgements |= await self._judge.judgements(on_items, now)
        audiences = await self._readers.audiences(on_readers, now)
        if any(each.uses_clock for each in (*on_items, *on_readers)):
            moments += [tick_of(now), tick_of(now) + TICK_SECONDS]
        theirs = tuple((rule_id, rule) for rule_id, rule in rules if not rule.readers or rule.readers in key.met)
        policy = Policy(theirs, judgements, self._judge, self._catalogue, now) if theirs else None
        since, until = max(each for each in moments if each <= now), min(each for each in moments if each > now)
        return _Cached(policy, audiences, judgements, saved, since, until)


@once_each
def _kept_with(live: LiveState) -> Rulebook:
    """Kept beside each state and not in it, since a state follows from the log alone and goes into checkpoints."""
    return Rulebook(live)


async def rulebook_of(live: LiveState, database: Transactions) -> Rulebook:
    """The state's rulebook, with every change that the state has heard of."""
    rulebook = _kept_with(live)
    await rulebook.saved.as_of(live.controls_offset, database)
    return rulebook
