"""Save, end, delete and undo rules, and read them back with who changed them and when."""

from datetime import UTC, datetime
from typing import Any

import msgspec
from sqlalchemy import Connection

from suggestry.core.errors import SuggestryError
from suggestry.recommend.rules.actions import BadRuleError, NamedRules, Rule
from suggestry.storage.eventlog.controls import Change, changes_to, current_controls, record_change

MAX_RULES, MAX_ID_CHARACTERS = 1_000, 200
_KIND = "rule"

_decode = msgspec.json.Decoder[Rule](Rule).decode


class UnknownRuleError(SuggestryError):
    def __init__(self) -> None:
        super().__init__("There is no such rule.")


def load_rules(db: Connection) -> NamedRules:
    return tuple((change.name, rule) for change, rule in rules_with_changes(db))


def rules_with_changes(db: Connection) -> list[tuple[Change, Rule]]:
    """Each rule with its last change, oldest first."""
    return [(each, _decode(each.body)) for each in current_controls(db, _KIND) if each.body]


def saved_rule(db: Connection, rule_id: str) -> tuple[Rule, int]:
    """A rule and its version, which counts its changes."""
    if not (body := (changes := _changes(db, rule_id))[0].body):
        raise UnknownRuleError
    return _decode(body), len(changes)


def is_deleted(db: Connection, rule_id: str) -> bool:
    return rule_id.isprintable() and any(not last.body for last in changes_to(db, _KIND, rule_id)[:1])


def list_rules(db: Connection) -> list[dict[str, Any]]:
    return [_described(each) for each in current_controls(db, _KIND)]


def get_rule(db: Connection, rule_id: str) -> dict[str, Any]:
    if not (last := _changes(db, rule_id)[0]).body:
        raise UnknownRuleError
    return _described(last)


def rule_history(db: Connection, rule_id: str) -> list[dict[str, Any]]:
    """Each version of a rule, newest first."""
    return [_described(each) for each in _changes(db, rule_id)]


def save_rule(
    db: Connection, rule_id: str, rule: Rule, who: str, now: float, replacing: int | None = None
) -> dict[str, Any]:
    """Save a rule that `Rulebook.check` has passed. Saving it again changes nothing, so a retry is safe.

    `replacing` is the version that the caller has seen, or 0 for none. With it, nobody else's work is overwritten.
    """
    if not (rule_id.strip() and rule_id.isprintable() and len(rule_id) <= MAX_ID_CHARACTERS):
        raise BadRuleError(f"A rule's id has from 1 to {MAX_ID_CHARACTERS} printable characters.")
    body, changes = msgspec.json.encode(rule).decode(), changes_to(db, _KIND, rule_id)
    if changes and changes[0].body == body:
        return _described(changes[0])
    if changes and changes[0].body and replacing not in (None, len(changes)):
        if not replacing:
            raise BadRuleError(f"There is a rule called “{rule_id}” already. Choose another name.")
        raise BadRuleError(f"This rule was changed by {changes[0].who} while you edited it. Open it again.")
    return _change(db, rule_id, body, who, now)


def end_rule(db: Connection, rule_id: str, who: str, now: float) -> None:
    """Let a rule lapse now, unless it has already."""
    (rule, _), until = saved_rule(db, rule_id), datetime.fromtimestamp(int(now), UTC)
    if rule.since and until <= rule.since:
        raise BadRuleError("This rule has not started. Delete it instead.")
    if rule.state_at(now) == "in_force":
        save_rule(db, rule_id, msgspec.structs.replace(rule, until=until), who, now)


def delete_rule(db: Connection, rule_id: str, who: str, now: float) -> None:
    get_rule(db, rule_id)
    _change(db, rule_id, None, who, now)


def restore_rule(db: Connection, rule_id: str, who: str, now: float) -> None:
    """Undo a deletion. Unlike `undo_change`, doing so twice is the same as once."""
    if not _changes(db, rule_id)[0].body:
        undo_change(db, rule_id, who, now)


def undo_change(db: Connection, rule_id: str, who: str, now: float) -> dict[str, Any]:
    """Put a rule back as it was before its last change. That is a change too."""
    _, *earlier = _changes(db, rule_id)
    return _change(db, rule_id, earlier[0].body if earlier else None, who, now)


def _changes(db: Connection, rule_id: str) -> list[Change]:
    if not (rule_id.isprintable() and (changes := changes_to(db, _KIND, rule_id))):
        raise UnknownRuleError
    return changes


def _change(db: Connection, rule_id: str, body: str | None, who: str, now: float) -> dict[str, Any]:
    if body and sum(each.name != rule_id for each in current_controls(db, _KIND)) >= MAX_RULES:
        raise BadRuleError(f"A site may have {MAX_RULES:,} rules. Delete some that have lapsed.")
    record_change(db, _KIND, change := Change(rule_id, body, who, datetime.fromtimestamp(now, UTC)))
    return _described(change)


def _described(change: Change) -> dict[str, Any]:
    rule = msgspec.json.decode(change.body) if change.body else {"deleted": True}
    return {"id": change.name, **rule, "who": change.who, "at": change.at}
