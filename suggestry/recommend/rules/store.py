"""Save, end, delete and undo rules, and read them back with who changed them and when.

A rule's version is the number of its changes. A change that gives `seen`, the version that its maker was looking at,
is refused if the rule has changed since.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection

from suggestry.core.errors import SuggestryError
from suggestry.recommend.rules.actions import BadRuleError, NamedRules, Rule, covers
from suggestry.storage.eventlog.controls import Change, changes_to, current_controls, record_change, versions

MAX_RULES, MAX_ID_CHARACTERS = 1_000, 200
_KIND = "rule"

_decode = msgspec.json.Decoder[Rule](Rule).decode


class UnknownRuleError(SuggestryError):
    def __init__(self) -> None:
        super().__init__("There is no such rule.")


class RuleConflictError(BadRuleError):
    """The rule is not as the maker of a change last saw it."""


class OtherClientError(BadRuleError):
    """The rule is for clients that the maker of a change may not touch."""


class Version(NamedTuple):
    """A rule as one of its changes left it."""

    number: int
    change: Change

    @property
    def rule(self) -> Rule | None:
        """None if the change deleted it."""
        return _decode(self.change.body) if self.change.body else None

    def as_json(self) -> dict[str, Any]:
        name, body, who, at = self.change
        rule = msgspec.json.decode(body) if body else {"deleted": True}
        return {"id": name, **rule, "who": who, "at": at, "version": self.number}


def load_rules(db: Connection) -> NamedRules:
    return tuple((each.name, _decode(each.body)) for each in current_controls(db, _KIND) if each.body)


def list_rules(db: Connection) -> list[Version]:
    """The latest version of each rule that has not been deleted, oldest first."""
    changes, numbers = current_controls(db, _KIND), versions(db, _KIND)
    return [Version(numbers[each.name], each) for each in changes]


def find_versions(db: Connection, rule_id: str) -> list[Version]:
    """Each version of a rule, newest first. An id that was never used has none."""
    changes = changes_to(db, _KIND, rule_id) if rule_id.isprintable() else []
    return [Version(len(changes) - place, each) for place, each in enumerate(changes)]


def rule_history(db: Connection, rule_id: str) -> list[Version]:
    """As `find_versions`, for a rule that must have existed."""
    if not (history := find_versions(db, rule_id)):
        raise UnknownRuleError
    return history


def get_rule(db: Connection, rule_id: str) -> Version:
    if not (latest := rule_history(db, rule_id)[0]).rule:
        raise UnknownRuleError
    return latest


@contextmanager
def held_to(db: Connection, family: str | None, rule_id: str) -> Iterator[None]:
    """Refuse the block's change to a rule unless, both before and after, the rule is for a family's clients alone."""

    def check() -> None:
        last = next(filter(None, (each.rule for each in find_versions(db, rule_id))), None)
        if last and not covers(family, last.client):
            theirs = f"“{last.client}”" if last.client else "every client"
            raise OtherClientError(f"You may change only the rules for “{family}”, and “{rule_id}” is for {theirs}.")

    check()
    yield
    check()


def save_rule(db: Connection, rule_id: str, rule: Rule, who: str, now: float, seen: int | None = None) -> Version:
    """Save a rule that `Rulebook.check` has passed. A retry changes nothing. With `seen` as 0, it must be new."""
    if not (rule_id.strip() and rule_id.isprintable() and len(rule_id) <= MAX_ID_CHARACTERS):
        raise BadRuleError(f"A rule's id has from 1 to {MAX_ID_CHARACTERS} printable characters.")
    body = msgspec.json.encode(rule).decode()
    for latest in find_versions(db, rule_id)[:1]:
        if latest.change.body == body:
            return latest
        if seen == 0 and latest.rule:
            raise RuleConflictError(f"There is a rule called “{rule_id}” already. Choose another name.")
        _require_unchanged(latest, seen or None)
    return _record(db, rule_id, body, who, now)


def end_rule(db: Connection, rule_id: str, who: str, now: float, seen: int | None = None) -> None:
    """Let a rule lapse now, unless it has already."""
    rule, until = (latest := rule_history(db, rule_id)[0]).rule, datetime.fromtimestamp(int(now), UTC)
    if rule and rule.state_at(now) == "ended":
        return
    _require_unchanged(latest, seen)
    if not rule:
        raise UnknownRuleError
    if rule.since and until <= rule.since:
        raise BadRuleError("This rule has not started. Delete it instead.")
    save_rule(db, rule_id, msgspec.structs.replace(rule, until=until), who, now)


def delete_rule(db: Connection, rule_id: str, who: str, now: float, seen: int | None = None) -> None:
    latest = rule_history(db, rule_id)[0]
    if not latest.rule and (latest.number - 1, latest.change.who) == (seen, who):
        return  # The same request again, as from a double click.
    _require_unchanged(latest, seen)
    if not latest.rule:
        raise UnknownRuleError
    _record(db, rule_id, None, who, now)


def restore_rule(db: Connection, rule_id: str, who: str, now: float, seen: int | None = None) -> None:
    """Undo a deletion. Unlike `undo_change`, doing so twice is the same as once."""
    if not rule_history(db, rule_id)[0].rule:
        undo_change(db, rule_id, who, now, seen)


def undo_change(db: Connection, rule_id: str, who: str, now: float, seen: int | None = None) -> Version:
    """Put a rule back as it was before its last change. That is a change too."""
    latest, *earlier = rule_history(db, rule_id)
    _require_unchanged(latest, seen)
    return _record(db, rule_id, earlier[0].change.body if earlier else None, who, now)


def _require_unchanged(latest: Version, seen: int | None) -> None:
    if seen not in (None, latest.number):
        name, body, who, _ = latest.change
        raise RuleConflictError(
            f"The rule “{name}” has been {'changed' if body else 'deleted'} by {who} since you saw it, "
            "so your change was not made."
        )


def _record(db: Connection, rule_id: str, body: str | None, who: str, now: float) -> Version:
    if body and sum(each.name != rule_id for each in current_controls(db, _KIND)) >= MAX_RULES:
        raise BadRuleError(f"A site may have {MAX_RULES:,} rules. Delete some that have lapsed.")
    record_change(db, _KIND, change := Change(rule_id, body, who, datetime.fromtimestamp(now, UTC)))
    return Version(len(changes_to(db, _KIND, rule_id)), change)
