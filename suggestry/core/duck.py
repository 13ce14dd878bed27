"""Sandboxed, in-memory DuckDB connections."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb


@contextmanager
def confined_duckdb(folder: Path | None = None, **limits: object) -> Iterator[duckdb.DuckDBPyConnection]:
    """A DuckDB with no access to extensions, the network, Python variables, or files outside the folder."""
    settings = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "python_enable_replacements": False,
        "enable_progress_bar": False,
        "timezone": "UTC",
        **limits,
        "temp_directory": str(folder or ""),
        **({"allowed_directories": [str(folder)]} if folder else {}),
        # This comes last, because it locks the two settings above. It cannot be turned on again.
        "enable_external_access": False,
    }
    with duckdb.connect() as duck:
        for name, value in settings.items():
            duck.execute(f"SET {name} = ?", [value])
        yield duck


def quoted(text: str, mark: str = '"') -> str:
    """The text as an SQL name or, with `'` as the mark, as a string."""
    return mark + text.replace(mark, mark * 2) + mark
