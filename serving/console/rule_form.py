"""A rule as its form holds it. Every field is text, so that a form with a mistake comes back as it was typed."""

import secrets
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any, Literal, Self

import msgspec
from litestar.exceptions import ValidationException

from serving.console.fields import BadFieldError, name_in, number_in, time_in
from suggestry.delivery.console.previews import ListName
from suggestry.recommend.rules.actions import MAX_POSITION, Rule, rule_of
from suggestry.recommend.rules.choices import Choice
from suggestry.recommend.rules.store import MAX_ID_CHARACTERS, Version

FACTORS = 1e-6, 1e6
"""The least and the greatest factor of a boost."""
_MOST_CAPPED = 1_000_000


class RuleForm(msgspec.Struct, kw_only=True):
    action: Literal["pin", "boost", "exclude", "require", "cap"]
    id: str = ""
    version: int = 0
    """The version of the saved rule that the form was opened on, or 0 for a new rule."""
    client: str = ""
    readers: str = ""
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
    """The client whose list the preview shows, if the rule is for more than one."""
    previewed: str = ""
    """The `fingerprint` of the rule that the page's preview showed."""

    @classmethod
    def new(cls, action: str, client: str) -> Self:
        return cls._of_fields({"action": action, "client": client, "id": f"{action}-{secrets.token_hex(3)}"})

    @classmethod
    def of_saved(cls, saved: Version) -> Self:
        fields: dict[str, Any] = {name: str(value) for name, value in saved.as_json().items()}
        if "where" in fields:
            fields |= choice._asdict() if (choice := Choice.of(fields["where"])) else {"column": ""}
        since, until = (_as_typed(time_in(fields.get(name, ""))) for name in ("from", "until"))
        return cls._of_fields(fields | {"since": since, "until": until})

    @classmethod
    def sent(cls, fields: Iterable[tuple[str, object]]) -> Self:
        typed = [(name, value.replace("\r\n", "\n").strip()) for name, value in fields if isinstance(value, str)]
        values = dict.fromkeys(value for name, value in typed if name == "values" and value)
        return cls._of_fields(dict(typed) | {"values": list(values)})

    @classmethod
    def _of_fields(cls, fields: dict[str, Any]) -> Self:
        try:
            return msgspec.convert(fields, cls, strict=False)
        except msgspec.ValidationError:
            raise ValidationException("This is not a whole rule's form. Start again from the Rules page.") from None

    def rule(self) -> Rule:
        """Raises `BadFieldError` or `BadRuleError` for a field that is missing or wrong."""
        name_in(self.id, "The rule's name", MAX_ID_CHARACTERS)
        since, until = time_in(self.since), time_in(self.until)
        if since and until and until <= since:
            raise BadFieldError("“Until” must be later than “From”.")
        client = name_in(self.client, "The client", MAX_ID_CHARACTERS) if self.client else None
        shared = {"action": self.action, "client": client, "readers": self.readers or None}
        return rule_of(shared | {"from": since, "until": until} | self._own_fields())

    def _own_fields(self) -> dict[str, object]:
        if self.action == "pin":
            if not self.item_id:
                raise BadFieldError("Find the article by its title, and choose it.")
            position = number_in(self.position, "The position", 1, MAX_POSITION, whole=True)
            return {"item_id": self.item_id, "position": position}
        if self.action == "cap":
            return {"by": self.by, "most": number_in(self.most, "“At most”", 1, _MOST_CAPPED, whole=True)}
        where = Choice(self.column, tuple(self.values)).where if self.column else self.where
        if self.action == "boost":
            return {"where": where, "factor": number_in(self.factor, "The factor", *FACTORS)}
        return {"where": where}


def _as_typed(moment: datetime | None) -> str:
    """
    >>> _as_typed(datetime.fromisoformat("2027-03-01T19:00+01:00"))
    '2027-03-01T18:00'
    """
    return f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%S}".removesuffix(":00") if moment else ""
