"""Evaluate rules' `readers` conditions on all users at once, so that a request only looks its reader up."""

import asyncio
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from weakref import WeakValueDictionary

import msgspec
import polars as pl

from suggestry.core.arrays import Mask
from suggestry.core.section import unknown
from suggestry.data.tables import USERS
from suggestry.recommend.live.state import LiveState
from suggestry.recommend.live.users import PROFILE_COLUMNS
from suggestry.recommend.rules.actions import BadRuleError
from suggestry.recommend.rules.conditions import (
    MET,
    BadValueError,
    Condition,
    Verdicts,
    evaluate,
    own_columns_in,
    parse_condition,
)
from suggestry.recommend.rules.judging import key_of, tick_of

_SCHEMA = pl.Schema({name: USERS.schema[name] for name in PROFILE_COLUMNS} | {"metadata": pl.String()})


@dataclass
class Audience:
    """One condition's verdicts on every reader. It holds no ids and no values, so an erasure need not reach it."""

    condition: Condition
    now: float
    released: Verdicts
    """By row of the release's readers. The last verdict is a visitor's."""
    edited: dict[int, int] = field(default_factory=dict)
    """By user number, for those whose profile has been edited since the release."""
    revision: int = 0
    """The last edit of a profile that has been judged."""


def parse_readers(text: str) -> Condition:
    return parse_condition(text, PROFILE_COLUMNS)


def who_meet(condition: Condition, profiles: pl.DataFrame, now: float) -> Mask:
    """Whether each profile meets a condition, which is refused if it names an unknown column or fails on any."""
    table = profiles.to_arrow()
    if missing := condition.own_columns - (own := own_columns_in(table)):
        raise BadRuleError(
            f"For readers, there is an {unknown('column', min(missing)[:100], [*PROFILE_COLUMNS, *own])}. "
            "A rule can use an imported column once its release is live."
        )
    try:
        is_met: Mask = evaluate([condition], table, tick_of(now), strict=True)[0] == MET
    except BadValueError:  # Its message may quote a reader's value, which an editor must not see.
        raise BadRuleError(
            "The condition on readers fails on some reader's values. If it has a cast, use TRY_CAST."
        ) from None
    return is_met


class ReaderJudge:
    """Evaluates conditions on the users of a live state. Every query runs in a thread."""

    def __init__(self, live: LiveState) -> None:
        self._release, self._users, self._own_columns_of = live.release, live.users, live.own_columns
        self._in_use = WeakValueDictionary[tuple[str, float], Audience]()
        self._judging = asyncio.Lock()

    async def check(self, condition: Condition, now: float) -> None:
        """Refuse a condition that names an unknown column, fails on any user, or is slow."""
        edited = self._profiles(self._users.edited_since(0))
        await asyncio.to_thread(lambda: who_meet(condition, pl.concat([self._released, edited]), now))

    async def audiences(self, conditions: Collection[Condition], now: float) -> list[Audience]:
        """Each condition's audience. One is reused for as long as any caller holds it."""
        if not conditions:
            return []
        async with self._judging:
            found = []
            for condition in conditions:
                if not (audience := self._in_use.get(key := key_of(condition, now))):
                    verdicts = await asyncio.to_thread(self._judge_released, condition, tick_of(now))
                    audience = self._in_use[key] = Audience(condition, tick_of(now), verdicts)
                found.append(audience)
            return found

    async def conditions_met(self, audiences: Collection[Audience], user_id: str) -> frozenset[str]:
        """The texts of the conditions that a reader meets. One that fails on their values is not met."""
        while behind := [each for each in audiences if each.revision < self._users.last_edit_of(user_id)]:
            async with self._judging:
                for audience in behind:
                    await self._catch_up(audience)
        if self._users.last_edit_of(user_id):
            number = self._users.get(user_id).number
            return frozenset(each.condition.text for each in audiences if each.edited[number] == MET)
        row = self._release.user_ids.find(user_id)
        return frozenset(each.condition.text for each in audiences if each.released[-1 if row is None else row] == MET)

    async def _catch_up(self, audience: Audience) -> None:
        """Judge all the profiles that have been edited meanwhile, in one query."""
        revision = self._users.edits
        if user_ids := self._users.edited_since(audience.revision):
            numbers = [self._users.get(each).number for each in user_ids]
            profiles = self._profiles(user_ids).to_arrow()
            (verdicts,) = await asyncio.to_thread(evaluate, [audience.condition], profiles, audience.now)
            audience.edited.update(zip(numbers, verdicts.tolist(), strict=True))
        audience.revision = revision

    def _judge_released(self, condition: Condition, now: float) -> Verdicts:
        profiles = self._released.select(*condition.standard_columns, "metadata").to_arrow()
        return evaluate([condition], profiles, now)[0]

    @cached_property
    def _released(self) -> pl.DataFrame:
        """The release's profiles, with nulls where it stores empty values, and then a visitor's."""
        profiles = pl.DataFrame(self._release.profiles).select(
            pl.col("discipline").replace("", None),
            pl.when(pl.col("interests").list.len() > 0).then("interests"),
            pl.col("language").replace("", None),
            "metadata",
        )
        return pl.concat([profiles, profiles.clear(1)])

    def _profiles(self, user_ids: Iterable[str]) -> pl.DataFrame:
        return pl.DataFrame([self._profile(each) for each in user_ids], _SCHEMA)

    def _profile(self, user_id: str) -> dict[str, Any]:
        reader, edits = self._release.reader(user_id), self._users.get(user_id).profile
        released = {
            "discipline": reader.discipline,
            "interests": self._release.interests(reader),
            "language": reader.language,
        }
        standard = {name: edits.get(name, value) or None for name, value in released.items()}
        return standard | {"metadata": msgspec.json.encode(self._own_columns_of(user_id)).decode()}
