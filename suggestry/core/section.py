"""The base of every group of settings."""

from difflib import get_close_matches
from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator


class Section(BaseModel):
    """A table of `suggestry.toml`: typed, immutable, and strict about its keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(unknown("key", key, list(cls.model_fields)))
        return values


def unknown(kind: str, name: str, known: list[str]) -> str:
    """
    >>> unknown("key", "neighbors", ["depth", "neighbours"])
    "unknown key 'neighbors'; the nearest is 'neighbours'"
    """
    nearest = get_close_matches(name, known, n=1, cutoff=0)
    return f"unknown {kind} {name!r}" + (f"; the nearest is {nearest[0]!r}" if nearest else "")
