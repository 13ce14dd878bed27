"""An experiment and its variants, as an admin writes them."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta
from pydantic import ValidationError

from suggestry.bundle.settings import DEFAULT_CLIENT, ClientSettings
from suggestry.core.errors import SuggestryError
from suggestry.core.settings_file import describe_mistakes
from suggestry.recommend.rules.actions import NamedRules, Rule

MAX_VARIANTS, MAX_RULES, MAX_NAME_CHARACTERS = 8, 20, 100
CONTROL = "control"
_ROUNDING = 0.011
"""So that three shares of 0.33 will do."""

Goal = Literal["click", "finish", "convert", "return"]
GOALS: dict[Goal, tuple[str, str]] = {
    "click": ("clicks", "click_rate"),
    "finish": ("finishes", "finish_rate"),
    "convert": ("conversions", "conversion_rate"),
    "return": ("returns", "return_rate"),
}
"""The names that each goal's count and rate have in a result."""

_Name = Annotated[str, Meta(min_length=1, max_length=200)]
_Rules = Annotated[list[Rule], Meta(max_length=MAX_RULES)] | Annotated[dict[_Name, Rule], Meta(max_length=MAX_RULES)]


class BadExperimentError(SuggestryError):
    pass


class Variant(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """With a share alone, it gets the client's usual lists."""

    share: Annotated[float, Meta(ge=0.001, le=1, description="Of the readers. The shares add up to 1.")]
    baseline: Annotated[Literal["most_read"], Meta(description="What takes the place of recommendations.")] | None = (
        None
    )
    settings: Annotated[dict[str, Any], Meta(description="Those of the client's settings that differ.")] = {}
    rules: Annotated[_Rules, Meta(description="Further rules. Given by id, each replaces any saved one with it.")] = []

    def __post_init__(self) -> None:
        try:
            self.settings_over(ClientSettings())
        except ValidationError as error:
            raise ValueError(describe_mistakes(error, "settings")) from None

    def settings_over(self, usual: ClientSettings) -> ClientSettings:
        return ClientSettings.model_validate(usual.model_dump() | self.settings)

    def named_rules(self, prefix: str = "") -> NamedRules:
        """Rules that were given as a list are numbered from 1, after the prefix."""
        if isinstance(self.rules, dict):
            return tuple(self.rules.items())
        return tuple((f"{prefix}{number}", rule) for number, rule in enumerate(self.rules, 1))


class Experiment(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    client: _Name = DEFAULT_CLIENT
    goal: Annotated[Goal, Meta(description="What decides the winner.")] = "click"
    variants: Annotated[dict[str, Variant], Meta(min_length=2, max_length=MAX_VARIANTS)]

    def __post_init__(self) -> None:
        if not self.client.isprintable():
            raise ValueError("A client's name has only printable characters")
        if abs((total := sum(each.share for each in self.variants.values())) - 1) > _ROUNDING:
            raise ValueError(f"The shares must add up to 1, and these add up to {total:g}")
        for name, variant in self.variants.items():
            if not is_name(name):
                raise ValueError(f"A variant's name has from 1 to {MAX_NAME_CHARACTERS} printable characters")
            if others := {rule.client for _, rule in variant.named_rules()} - {None, self.client}:
                raise ValueError(f"{name!r} has a rule for the client {others.pop()!r}, which is not the experiment's")

    @property
    def control(self) -> str:
        """The variant that lifts are measured from: `control`, or else the first baseline, or else the first."""
        return min(self.variants, key=lambda name: (name != CONTROL, not self.variants[name].baseline))

    @property
    def shares(self) -> list[float]:
        total = sum(each.share for each in self.variants.values())
        return [each.share / total for each in self.variants.values()]


def is_name(text: str) -> bool:
    return bool(text.strip()) and text.isprintable() and len(text) <= MAX_NAME_CHARACTERS


def experiment_of(document: Any) -> Experiment:
    """The experiment that a decoded JSON document describes."""
    try:
        return msgspec.convert(document, Experiment)
    except msgspec.ValidationError as error:
        raise BadExperimentError(str(error).replace("`$.", "`")) from None
