"""`import`, `imports` and `undo-import`."""

import codecs
from enum import StrEnum
from pathlib import Path
from typing import IO, Annotated, Literal

import typer

from cli.import_summary import print_summary
from cli.output import AsJson, print_json, print_table, say, stderr

commands = typer.Typer()

_TEXT = "Text files"


class TableName(StrEnum):
    EVENTS = "events"
    ITEMS = "items"
    USERS = "users"
    FOLLOWS = "follows"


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


@commands.command("import")
def import_(
    table: TableName,
    files: Annotated[list[Path], typer.Argument(help="CSV, TSV, JSON, JSON Lines, Parquet or Avro, plain or gzipped.")],
    maps: Annotated[
        list[str] | None, typer.Option("--map", metavar="OURS=THEIRS", help="The files' name for one of our columns.")
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace the days that the files cover, or the table.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Let --replace take away half of the rows or more.")] = False,
    skip_bad_rows: Annotated[
        bool, typer.Option("--skip-bad-rows", help="Import the good rows, and write the bad ones to a file.")
    ] = False,
    date_order: Annotated[
        Literal["dmy", "mdy", "ymd"] | None, typer.Option(help="How to read a date such as 03/04/2024.")
    ] = None,
    encoding: Annotated[
        str, typer.Option(callback=_known_encoding, help="Such as cp1252 or utf-16.", rich_help_panel=_TEXT)
    ] = "utf-8",
    skip_rows: Annotated[
        int | None, typer.Option(min=0, help="Lines to pass over above the header.", rich_help_panel=_TEXT)
    ] = None,
    separator: Annotated[
        str | None, typer.Option(callback=_usable_separator, help="Such as ';', '::' or tab.", rich_help_panel=_TEXT)
    ] = None,
    columns: Annotated[
        str | None,
        typer.Option(metavar="NAME,NAME,...", help="The columns of files that have no header.", rich_help_panel=_TEXT),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Add the rows of files to a table, all or none."""
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    from suggestry.data.tables import TABLES
    from suggestry.home import Home
    from suggestry.importing.files import ImportOptions, import_files
    from suggestry.importing.sheets import TextOptions
    from suggestry.importing.times import DateOrder

    if wrong := [each for each in maps or [] if "=" not in each]:
        raise typer.BadParameter(f"write {wrong[0]!r} as OURS=THEIRS, such as user_id=personId", param_hint="--map")
    mapping = dict(each.split("=", 1) for each in maps or [])
    text = TextOptions(encoding, skip_rows, separator, tuple(columns.split(",")) if columns else ())
    options = ImportOptions(mapping, replace, force, skip_bad_rows, text, DateOrder(date_order) if date_order else None)
    layout = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(*layout, console=stderr, transient=True, disable=not stderr.is_terminal) as progress:

        def begin(step: str) -> None:
            for earlier in progress.task_ids:
                progress.remove_task(earlier)
            progress.add_task(step, total=None)

        def open_with_bar(path: Path) -> IO[bytes]:
            return progress.open(path, "rb", task_id=progress.task_ids[0])

        imported = import_files(Home(), TABLES[table], files, options, open_with_bar, begin)
    if as_json:
        print_json(imported)
    else:
        print_summary(imported, table)


@commands.command()
def imports(as_json: AsJson = False) -> None:
    """List the imports."""
    from suggestry.home import Home
    from suggestry.importing.ledger import list_imports

    with Home().state.read() as db:
        found = list_imports(db)
    if as_json:
        print_json({"imports": found})
        return
    rows = [
        (
            str(each.id),
            each.at,
            each.table,
            each.rows,
            "undone" if each.undone else "replaces" * each.replaces,
            ", ".join(each.files) or "(posted to the API)",
        )
        for each in found
    ]
    print_table(["Import", "When (UTC)", "Table", "Rows", "", "Files"], rows, wrap=["Files"])


@commands.command()
def undo_import(
    number: Annotated[int, typer.Argument(max=2**31, help="From `suggestry imports`.")],
    redo: Annotated[bool, typer.Option("--redo", help="Make an undone import count again.")] = False,
) -> None:
    """Take an import out again, and bring back any rows that it replaced."""
    from suggestry.home import Home
    from suggestry.importing import files

    files.undo_import(Home(), number, redo=redo)
    say(f"Import {number} {'counts again' if redo else 'is undone'}. `suggestry run` builds with that.")
