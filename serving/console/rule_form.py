"""A rule as its form holds it. Every field is text, so that a form with a mistake comes back as it was typed."""

import secrets
from datetime import UTC, datetime
from typing import Any, Literal, Self

import msgspec
from litestar.exceptions import ValidationException

from serving.context import AnyRequest
from suggestry.core.hashing import hash_value
from suggestry.recommend.rules.actions import BadRuleError, Rule, rule_of
from suggestry.recommend.rules.choices import Choice
from suggestry.recommend.rules.store import Version

ListName = Literal["recommendations", "popular", "trending", "latest"]


class RuleForm(msgspec.Struct, kw_only=True):
    action: Literal["pin", "boost", "exclude", "require", "cap"]
    id: str = ""
    version: int = 0
    """The version of the saved rule that the form was opened on, or 0 for a new rule."""
    client: str = ""
    since: str = ""
    until: str = ""
    column: str = "categories"
    """Empty if the condition is the SQL in `where`."""
    values: list[str] = []
    where: str = ""
    factor: str = "2"
    words: str = ""
    """The editor's search for the item to pin."""
    item_id: str = ""
    position: str = "1"
    by: str = "categories"
    most: str = "2"
    shown_list: ListName = "recommendations"
    shown_client: str = ""
    """The client whose list the preview shows, if the rule is for every client."""
    previewed: str = ""
    """The `fingerprint` of the rule that the page's preview showed."""

    @classmethod
    def new(cls, action: str) -> Self:
        return cls._of_fields({"action": action, "id": f"{action}-{secrets.token_hex(3)}"})

    @classmethod
    def of_saved(cls, saved: Version) -> Self:
        fields: dict[str, Any] = {name: str(value) for name, value in saved.as_json().items()}
        if "where" in fields:
            fields |= choice._asdict() if (choice := Choice.of(fields["where"])) else {"column": ""}
        since, until = (_as_typed(_time(fields.get(name, ""))) for name in ("from", "until"))
        return cls._of_fields(fields | {"since": since, "until": until})

    @classmethod
    async def posted(cls, request: AnyRequest) -> Self:
        form = await request.form()
        typed = [
            (name, value.replace("\r\n", "\n").strip()) for name, value in form.multi_items() if isinstance(value, str)
        ]
        values = dict.fromkeys(value for name, value in typed if name == "values" and value)
        return cls._of_fields(dict(typed) | {"values": list(values)})

    @classmethod
    def _of_fields(cls, fields: dict[str, Any]) -> Self:
        try:
            return msgspec.convert(fields, cls, strict=False)
        except msgspec.ValidationError as error:
            raise ValidationException from error

    def rule(self) -> Rule:
        """Raises `BadRuleError` for a field that is missing or wrong."""
        period = {"from": _time(self.since), "until": _time(self.until)}
        return rule_of({"action": self.action, "client": self.client or None} | period | self._own_fields())

    def _own_fields(self) -> dict[str, object]:
        if self.action == "pin":
            if not self.item_id:
                raise BadRuleError("Find the article by its title, and choose it.")
            return {"item_id": self.item_id, "position": _number(self.position, "position")}
        if self.action == "cap":
            return {"by": self.by, "most": _number(self.most, "most")}
        where = Choice(self.column, tuple(self.values)).where if self.column else self.where
        return {"where": where} | ({"factor": _number(self.factor, "factor")} if self.action == "boost" else {})


def fingerprint(rule: Rule) -> str:
    return hash_value(msgspec.to_builtins(rule))


def _number(typed: str, name: str) -> float:
    try:
        return int(typed) if typed.isdecimal() else float(typed)
    except ValueError:
        raise BadRuleError(f"The {name} must be a number.") from None


def _time(typed: str) -> datetime | None:
    """A time with no zone is in UTC, to which the page's script converts the editor's own."""
    try:
        moment = datetime.fromisoformat(typed) if typed else None
    except ValueError:
        raise BadRuleError(f"“{typed[:40]}” is not a time, such as 2027-03-01T18:00.") from None
    return moment and moment.replace(tzinfo=moment.tzinfo or UTC)


def _as_typed(moment: datetime | None) -> str:
    """
    >>> _as_typed(datetime.fromisoformat("2027-03-01T19:00+01:00"))
    '2027-03-01T18:00'
    """
    return f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%S}".removesuffix(":00") if moment else ""
