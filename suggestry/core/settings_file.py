"""Read `suggestry.toml`, whole or one table of it."""

import tomllib
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from suggestry.core.errors import SuggestryError
from suggestry.core.section import Section

S = TypeVar("S", bound=Section)


def read_settings(path: Path, kind: type[S], table: str | None = None) -> S:
    """Validate the file, or one `table` of it, as `kind`. A missing file gives the defaults.

    API workers read single tables, because validating the whole file imports every model.
    """
    try:
        tables = tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {}
        return kind.model_validate(tables.get(table, {}) if table else tables)
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise SuggestryError(f"{path} is not valid TOML: {error}.") from error
    except ValidationError as error:
        raise SuggestryError(f"{path}: {describe_mistakes(error, table)}.") from None


def describe_mistakes(error: ValidationError, within: str | None = None) -> str:
    """Where each mistake is and what it is. Values are left out, since one may be a secret."""
    mistakes = []
    for found in error.errors():
        place = ".".join(map(str, (within, *found["loc"]) if within else found["loc"]))
        mistakes.append((f"{place}: " if place else "") + found["msg"].removeprefix("Value error, "))
    return "; ".join(mistakes)
