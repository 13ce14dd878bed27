"""The options that say how to read a file, for every command that reads one."""

import codecs
from typing import TYPE_CHECKING, Annotated, Literal

import typer

if TYPE_CHECKING:
    from suggestry.ingest.files.importing import ImportOptions

_PANEL = "Reading the files"


def _known_encoding(name: str) -> str:
    try:
        "".encode(name)
        return "utf-8-sig" if codecs.lookup(name).name == "utf-8" else name
    except LookupError:
        raise typer.BadParameter(f"there is no encoding called {name!r}") from None


def _usable_separator(separator: str | None) -> str | None:
    if separator == "" or set(separator or "") & set('"\r\n'):
        raise typer.BadParameter("give what lies between two values, such as ';', '::' or tab")
    return "\t" if separator in ("tab", "\\t") else separator


Maps = Annotated[
    list[str] | None,
    typer.Option(
        "--map",
        metavar="OURS=THEIRS",
        help="The files' name, or path such as title.rendered, for one of our columns.",
        rich_help_panel=_PANEL,
    ),
]
Dates = Annotated[
    Literal["dmy", "mdy", "ymd"] | None,
    typer.Option(help="How to read a date such as 03/04/2024.", rich_help_panel=_PANEL),
]
Encoding = Annotated[
    str, typer.Option(callback=_known_encoding, help="Such as cp1252 or utf-16.", rich_help_panel=_PANEL)
]
FileFormat = Annotated[
    Literal["csv", "tsv", "jsonl", "json", "parquet", "avro", "xlsx", "feed"] | None,
    typer.Option("--format", help="The files' format, if their names do not give it.", rich_help_panel=_PANEL),
]
PostTypes = Annotated[
    list[str] | None,
    typer.Option("--post-type", help="Another type to take from a WordPress export.", rich_help_panel=_PANEL),
]
SkipRows = Annotated[
    int | None, typer.Option(min=0, help="Lines to pass over above the header.", rich_help_panel=_PANEL)
]
Separator = Annotated[
    str | None, typer.Option(callback=_usable_separator, help="Such as ';', '::' or tab.", rich_help_panel=_PANEL)
]
Columns = Annotated[
    str | None,
    typer.Option(metavar="NAME,NAME,...", help="The columns of files that have no header.", rich_help_panel=_PANEL),
]
Backslashes = Annotated[
    bool, typer.Option("--backslashes", help='A quotation mark in a value is written \\".', rich_help_panel=_PANEL)
]
SheetName = Annotated[
    str | None, typer.Option("--sheet", help="Which sheet of a workbook to read.", rich_help_panel=_PANEL)
]
ListSeparator = Annotated[
    str | None,
    typer.Option(
        callback=_usable_separator, help="What lies between a cell's authors or tags.", rich_help_panel=_PANEL
    ),
]
Where = Annotated[
    str | None,
    typer.Option(metavar="CONDITION", help="Only the rows that meet this DuckDB condition.", rich_help_panel=_PANEL),
]
Sql = Annotated[
    str | None,
    typer.Option(metavar="QUERY", help="Reshape each file, which is the table `file`.", rich_help_panel=_PANEL),
]


def reading(
    maps: Maps,
    date_order: Dates,
    encoding: Encoding,
    skip_rows: SkipRows,
    separator: Separator,
    columns: Columns,
    backslashes: Backslashes,
) -> "ImportOptions":
    from suggestry.ingest.files.importing import ImportOptions
    from suggestry.ingest.formats.sheets import TextOptions
    from suggestry.ingest.rows.times import DateOrder

    if wrong := [each for each in maps or [] if "=" not in each]:
        raise typer.BadParameter(f"write {wrong[0]!r} as OURS=THEIRS, such as user_id=personId", param_hint="--map")
    return ImportOptions(
        mapping=dict(each.split("=", 1) for each in maps or []),
        text=TextOptions(encoding, skip_rows, separator, tuple(columns.split(",")) if columns else (), backslashes),
        date_order=DateOrder(date_order) if date_order else None,
    )
