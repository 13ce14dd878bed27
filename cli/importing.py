"""`import`, `imports` and `undo-import`."""

import dataclasses
from enum import StrEnum
from pathlib import Path
from typing import IO, Annotated

import typer

from cli.file_options import Backslashes, Columns, Dates, Encoding, Maps, Separator, SkipRows, reading
from cli.import_summary import print_summary
from cli.output import AsJson, print_json, print_table, say, stderr

commands = typer.Typer()


class TableName(StrEnum):
    EVENTS = "events"
    ITEMS = "items"
    USERS = "users"
    FOLLOWS = "follows"


@commands.command("import")
def import_(
    table: TableName,
    files: Annotated[list[Path], typer.Argument(help="CSV, TSV, JSON, JSON Lines, Parquet or Avro, plain or gzipped.")],
    maps: Maps = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace the days that the files cover, or the table.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Let --replace take away half of the rows or more.")] = False,
    skip_bad_rows: Annotated[
        bool, typer.Option("--skip-bad-rows", help="Import the good rows, and write the bad ones to a file.")
    ] = False,
    date_order: Dates = None,
    encoding: Encoding = "utf-8",
    skip_rows: SkipRows = None,
    separator: Separator = None,
    columns: Columns = None,
    backslashes: Backslashes = False,
    as_json: AsJson = False,
) -> None:
    """Add the rows of files to a table, all or none."""
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    from suggestry.data.tables import TABLES
    from suggestry.home import Home
    from suggestry.importing.files import import_files

    options = reading(maps, date_order, encoding, skip_rows, separator, columns, backslashes)
    options = dataclasses.replace(options, replace=replace, force=force, skip_bad_rows=skip_bad_rows)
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
