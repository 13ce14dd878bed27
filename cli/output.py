"""Printing. Results go to standard output, and everything else to standard error."""

import logging
import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Annotated, Any

import typer
from pydantic_core import to_json
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table

FAILED, BLOCKED = 1, 3

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]

_GAP, _PIPE_WIDTH = 3, 400
_UNBROKEN = re.compile(r"\S*\d\S*|\S{1,20}")
"""What is never broken across lines in a wrapped cell: a word with a digit in it, and 20 characters of any other."""
_PLAIN: dict[str, Any] = {"markup": False, "highlight": False, "emoji": False}
stdout = Console(**_PLAIN)
stderr = Console(**_PLAIN, stderr=True)


def say(text: str = "", style: str | None = None) -> None:
    stdout.print(_printable(text), style=style, soft_wrap=True)


def say_wrapped(text: str, style: str | None = None) -> None:
    """Print prose, wrapped at word boundaries on a terminal."""
    stdout.print(_printable(text), style=style, soft_wrap=not stdout.is_terminal)


def warn(text: str) -> None:
    stderr.print(_printable(text), soft_wrap=True)


class WarningHandler(logging.Handler):
    """A log handler that prints through `warn`, so that it does not garble a progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        warn(self.format(record))


def print_json(document: object) -> None:
    print(to_json(document, indent=2, ensure_ascii=True).decode())


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], *, wrap: Sequence[str] = ()) -> None:
    """Print a table. On a narrow terminal only the columns in `wrap` shrink, so that ids can be copied whole.

    If the table still does not fit, each row is printed as a block, with a line for each column.
    """
    headings, cells = [_cell(each) for each in headings], [[_cell(value) for value in row] for row in rows]
    console = stdout if stdout.is_terminal else Console(**_PLAIN, width=_PIPE_WIDTH)
    widths = _fit(list(zip(headings, *cells, strict=True)), wrap, console.width - _GAP * (len(headings) - 1))
    if widths is None:
        _print_blocks(headings, cells)
        return
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for heading, width in zip(headings, widths, strict=True):
        table.add_column(heading, max_width=width, overflow="fold")
    for row in cells:
        table.add_row(*row)
    console.print(table)


def _fit(columns: Sequence[Sequence[str]], wrap: Sequence[str], room: int) -> list[int] | None:
    """The width of each column, whose first cell is its heading. None if they cannot share the room."""
    widths = [_widest(line for cell in column for line in cell.splitlines()) for column in columns]
    least = [
        _widest(_UNBROKEN.findall(" ".join(column))) if column[0] in wrap else width
        for column, width in zip(columns, widths, strict=True)
    ]
    if sum(least) > room:
        return None
    widths = [min(width, room) for width in widths]
    while sum(widths) > room:
        widths[max((at for at, width in enumerate(widths) if width > least[at]), key=widths.__getitem__)] -= 1
    return widths


def _widest(texts: Iterable[str]) -> int:
    return max([1, *map(cell_len, texts)])


def _print_blocks(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    width = _widest(headings)
    for number, row in enumerate(rows or [[""] * len(headings)]):
        if number:
            say()
        for heading, cell in zip(headings, row, strict=True):
            say(f"{heading}{' ' * (width - cell_len(heading) + _GAP)}{cell}".rstrip())


def count(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'' if number == 1 else 's'}"


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M}"
    return f"{value:,}" if isinstance(value, int) else _printable(str(value)).expandtabs()


def _printable(text: str) -> str:
    """Replace control characters, so that a site's data cannot send escape codes to the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\N{REPLACEMENT CHARACTER}", text)
