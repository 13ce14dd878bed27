"""Printing. Results go to standard output, and everything else to standard error."""

import logging
import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Annotated, Any

import typer
from pydantic_core import to_json
from rich import box
from rich.console import Console
from rich.table import Table

FAILED, BLOCKED = 1, 3

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]

_PLAIN: dict[str, Any] = {"markup": False, "highlight": False, "emoji": False}
stdout = Console(**_PLAIN)
stderr = Console(**_PLAIN, stderr=True)


def say(text: str = "", style: str | None = None) -> None:
    stdout.print(_inert(text), style=style, soft_wrap=True)


def warn(text: str) -> None:
    stderr.print(_inert(text), soft_wrap=True)


class WarningHandler(logging.Handler):
    """Logs through `warn`, which keeps clear of a progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        warn(self.format(record))


def print_json(document: object) -> None:
    print(to_json(document, indent=2, ensure_ascii=True).decode())


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], *, wrap: Sequence[str] = ()) -> None:
    """Only the columns named in `wrap` give way on a narrow terminal, so that ids can be copied whole."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for heading in headings:
        table.add_column(heading, no_wrap=heading not in wrap, overflow="fold")
    for row in rows:
        table.add_row(*map(_cell, row))
    (stdout if stdout.is_terminal else Console(**_PLAIN, width=400)).print(table)


def count(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'' if number == 1 else 's'}"


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M}"
    return f"{value:,}" if isinstance(value, int) else _inert(str(value))


def _inert(text: str) -> str:
    """A site's text must not reach the terminal as control codes."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\N{REPLACEMENT CHARACTER}", text)
