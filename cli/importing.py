"""`import`, `imports`, `undo-import`, `posts` and `withdraw-post`."""

import dataclasses
from contextlib import closing
from datetime import timedelta
from enum import StrEnum
from itertools import islice
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated

import typer

from cli.file_options import (
    Backslashes,
    Columns,
    Dates,
    Encoding,
    FileFormat,
    ListSeparator,
    Maps,
    PostTypes,
    Separator,
    SheetName,
    SkipRows,
    Sql,
    Where,
    reading,
)
from cli.import_summary import print_summary
from cli.output import AsJson, count, print_json, print_table, say, stderr

if TYPE_CHECKING:
    from suggestry.ingest.files.importing import Imported, ImportOptions
    from suggestry.site.home import Home

commands = typer.Typer()

Minutes = Annotated[
    float | None, typer.Option(min=0.01, show_default="2", help="How long to spend on a sitemap's pages.")
]


class TableName(StrEnum):
    EVENTS = "events"
    ITEMS = "items"
    USERS = "users"
    FOLLOWS = "follows"


@commands.command("import")
def import_(
    table: TableName,
    files: Annotated[
        list[str],
        typer.Argument(
            help="CSV, TSV, JSON, JSON Lines, Parquet, Avro or Excel files, or folders or archives of them. "
            "For items, also feeds, and the URLs of feeds, sitemaps and pages."
        ),
    ],
    maps: Maps = None,
    where: Where = None,
    sql: Sql = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace the days that the files cover, or the table.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Let --replace take away half of the rows or more.")] = False,
    skip_bad_rows: Annotated[
        bool, typer.Option("--skip-bad-rows", help="Import the good rows, and write the bad ones to a file.")
    ] = False,
    file_format: FileFormat = None,
    post_types: PostTypes = None,
    minutes: Minutes = None,
    date_order: Dates = None,
    encoding: Encoding = "utf-8",
    skip_rows: SkipRows = None,
    separator: Separator = None,
    columns: Columns = None,
    backslashes: Backslashes = False,
    list_separator: ListSeparator = None,
    sheet: SheetName = None,
    as_json: AsJson = False,
) -> None:
    """Add the rows of files to a table, all or none."""
    from suggestry.site.home import Home

    options = reading(maps, date_order, encoding, skip_rows, separator, columns, backslashes)
    suffix = None if file_format in (None, "feed") else f".{file_format}"
    options = dataclasses.replace(
        options,
        replace=replace,
        force=force,
        skip_bad_rows=skip_bad_rows,
        where=where,
        sql=sql,
        list_separator=list_separator,
        text=dataclasses.replace(options.text, sheet=sheet, suffix=suffix),
        is_feed=file_format == "feed",
        post_types=tuple(post_types or ()),
        minutes=minutes,
    )
    imported = import_with_progress(Home(), table, files, options)
    if as_json:
        print_json(imported)
    else:
        print_summary(imported, table)


def import_with_progress(home: "Home", table: str, sources: list[str], options: "ImportOptions") -> "Imported":
    """Import files or URLs, with a progress bar if there is a terminal."""
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    from suggestry.data.tables import TABLES
    from suggestry.ingest.feeds.sources import import_sources

    layout = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(*layout, console=stderr, transient=True, disable=not stderr.is_terminal) as progress:

        def begin(step: str) -> None:
            for earlier in progress.task_ids:
                progress.remove_task(earlier)
            progress.add_task(step, total=None)

        def open_with_bar(path: Path) -> IO[bytes]:
            return progress.open(path, "rb", task_id=progress.task_ids[0])

        def count_pages(done: int, due: int) -> None:
            progress.update(
                progress.task_ids[0], description=f"Page {done + 1:,} of {due:,}", completed=done, total=due
            )

        return import_sources(home, TABLES[table], sources, options, open_with_bar, begin, count_pages)


@commands.command()
def imports(as_json: AsJson = False) -> None:
    """List the imports."""
    from suggestry.ingest.ledger import list_imports
    from suggestry.site.home import Home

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
    from suggestry.ingest.files import importing
    from suggestry.site.home import Home

    importing.undo_import(Home(), number, redo=redo)
    say(f"Import {number} {'counts again' if redo else 'is undone'}. `suggestry run` builds with that.")


@commands.command()
def posts(
    limit: Annotated[int, typer.Option(min=1, max=1_000_000, help="How many to list.")] = 20,
    backdated: Annotated[
        bool, typer.Option("--backdated", help="Only posts with an event dated over a day before they came.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List the latest posts of events to the API, newest first."""
    from suggestry.ingest.posts.imports import recent_posts
    from suggestry.site.home import Home

    with Home().state.read() as db, closing(recent_posts(db)) as recent:
        wanted = (each for each in recent if not backdated or each.at - each.oldest > timedelta(days=1))
        found = list(islice(wanted, limit))
    if as_json:
        print_json({"posts": found})
        return
    rows = [
        (
            str(each.id),
            each.at,
            each.events,
            each.users,
            each.oldest.date(),
            each.newest.date(),
            ", ".join(each.clients),
        )
        for each in found
    ]
    print_table(
        ["Post", "When (UTC)", "Events", "Users", "From", "To", "Clients"], rows, wrap=["When (UTC)", "Clients"]
    )


@commands.command()
def withdraw_post(
    numbers: Annotated[list[int], typer.Argument(min=1, max=2**62, help="From `suggestry posts`.")],
    as_json: AsJson = False,
) -> None:
    """Take the events of posts out again, whether or not a build has taken them in."""
    from suggestry.ingest.posts.imports import withdraw_posts
    from suggestry.site.home import Home

    done = withdraw_posts(Home(), numbers)
    if as_json:
        print_json(done)
        return
    say(f"Withdrew {count(done.events, 'event')}. `suggestry undo-import {done.import_id} --redo` reverses that.")
    say("A release that has learnt from the post stays as it is. `suggestry run` builds one without it.")
