"""`import`, `imports` and `undo-import`."""

import codecs
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cli.output import AsJson, count, print_json, print_table, say, stderr, warn

if TYPE_CHECKING:
    from suggestry.importing.files import Imported

commands = typer.Typer()

_WITHOUT = {
    "event": "No `event` was found, so each row counts as a save, or as a rating if it has one.",
    "timestamp": "No `timestamp` was found, so the events have no time.",
}


class TableName(StrEnum):
    EVENTS = "events"
    ITEMS = "items"
    USERS = "users"
    FOLLOWS = "follows"


def _known_encoding(name: str) -> str:
    try:
        return "utf-8-sig" if codecs.lookup(name).name == "utf-8" else name
    except LookupError:
        raise typer.BadParameter(f"there is no encoding called {name!r}") from None


@commands.command("import")
def import_(
    table: TableName,
    files: Annotated[list[Path], typer.Argument(help="CSV, TSV, JSON Lines, Parquet or Avro, plain or gzipped.")],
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
    encoding: Annotated[str, typer.Option(callback=_known_encoding, help="Of text files.")] = "utf-8",
    skip_rows: Annotated[int, typer.Option(min=0, help="Lines to pass over above the header.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Add the rows of files to a table, all or none."""
    from rich.progress import Progress

    from suggestry.data.tables import TABLES
    from suggestry.home import Home
    from suggestry.importing.files import ImportOptions, import_files
    from suggestry.importing.sheets import TextOptions

    if wrong := [each for each in maps or [] if "=" not in each]:
        raise typer.BadParameter(f"write {wrong[0]!r} as OURS=THEIRS, such as user_id=personId", param_hint="--map")
    mapping = dict(each.split("=", 1) for each in maps or [])
    options = ImportOptions(mapping, replace, force, skip_bad_rows, TextOptions(encoding, skip_rows))
    with Progress(console=stderr, transient=True, disable=not stderr.is_terminal) as progress:
        imported = import_files(
            Home(), TABLES[table], files, options, lambda path: progress.open(path, "rb", description="Reading")
        )
    if as_json:
        print_json(imported)
    else:
        _summarise(imported, table)


def _summarise(imported: "Imported", table: str) -> None:
    from suggestry.data.kinds import describe_counts
    from suggestry.data.tables import UNDATED

    days = [day for day in imported.partitions if day and day != UNDATED]
    span = f" on {count(len(days), 'day')}, {days[0]} to {days[-1]}" if days else ""
    say(f"Imported {count(imported.rows, 'row')} of {table}{span} (import {imported.id}).")
    if imported.replaced:
        print_table(["Replaced", "Rows before", "Rows after"], [(*vars(each).values(),) for each in imported.replaced])
        say(f"`suggestry undo-import {imported.id}` brings the earlier rows back.")
    again = f"`suggestry undo-import {imported.id}`, and then import with --map OURS=THEIRS"
    if imported.ignored_columns and imported.absent_columns:
        warn(" ".join(_WITHOUT[name] for name in imported.absent_columns))
    if imported.ignored_columns:
        warn(f"Columns left out: {', '.join(imported.ignored_columns)}. To use one: {again}.")
    if imported.unknown_events:
        warn(
            f"Events with unknown names are kept, but filtered out: {describe_counts(imported.unknown_events)}. "
            'To use one, give it a kind under [events.names] in suggestry.toml, such as BOOKMARK = "save".'
        )
    if imported.bad_rows:
        warn(f"Skipped {count(imported.bad_rows, 'bad row')}: see {imported.bad_rows_file}")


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
