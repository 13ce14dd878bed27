"""`stream`."""

import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cli.file_options import Backslashes, Columns, Dates, Encoding, Maps, Separator, SkipRows, reading
from cli.output import AsJson, count, print_json, print_table, say, warn
from suggestry.core.errors import SuggestryError

if TYPE_CHECKING:
    from suggestry.stream.following import Follower
    from suggestry.stream.run import OperatorSummary, Run

commands = typer.Typer()

_HEADINGS = ("Test", "Ratings", "RMSE", "MAE", "Hit rate", "Moving RMSE", "Moving MAE", "Moving hit rate")


@commands.command()
def stream(
    query: Annotated[Path | None, typer.Argument(help="A TOML file of operators.")] = None,
    events: Annotated[
        Path | None, typer.Option("--input", help="Replay this file of events.", show_default="the home's events")
    ] = None,
    maps: Maps = None,
    date_order: Dates = None,
    encoding: Encoding = "utf-8",
    skip_rows: SkipRows = None,
    separator: Separator = None,
    columns: Columns = None,
    backslashes: Backslashes = False,
    follow: Annotated[bool, typer.Option("--follow", help="Go on following the home's log until Ctrl-C.")] = False,
    show_plan: Annotated[bool, typer.Option("--plan", help="Check the query and print its plan, and no more.")] = False,
    template: Annotated[bool, typer.Option("--template", help="Print the standard query.")] = False,
    as_json: AsJson = False,
) -> None:
    """Run a continuous query: a recommender that learns from each rating."""
    from suggestry.data.kinds import EventSettings
    from suggestry.site.home import Home
    from suggestry.stream import files, plan
    from suggestry.stream.following import Follower
    from suggestry.stream.operators.sql import BadRowError
    from suggestry.stream.run import Run, describe

    if template:
        return print(plan.template(), end="")
    if not query:
        raise typer.BadParameter("name a query. `suggestry stream --template > query.toml` makes one")
    options = reading(maps, date_order, encoding, skip_rows, separator, columns, backslashes)
    home, loaded = Home(), replace(plan.load_plan(query), encoding=options.text.encoding)
    settings = home.section("events", EventSettings)
    names = settings.names
    sources = files.Files.of(loaded, events)
    if follow and (sources.events or sources.requests):
        raise typer.BadParameter("only the home's log can be followed, not a file", param_hint="--follow")
    if not sources.events and (maps or skip_rows or separator or columns or backslashes):
        raise typer.BadParameter("--map and the options for a file's layout need a file of events, given with --input")
    if show_plan:
        return _print_plan(describe(loaded), as_json=as_json)
    try:
        with Run(loaded, names, settings.rating_scale) if sources.events else Follower(home, loaded, names) as run:
            arrivals = run.arrivals() if isinstance(run, Follower) else sources.read_events(options, names)
            run.replay(arrivals, sources.read_requests(options))
            if follow and isinstance(run, Follower):
                _follow(run)
            else:
                _require_usable_events(run)
    except BadRowError as error:
        raise SuggestryError(f"{error} {error.detail}") from error
    for warning in run.warnings():
        warn(warning)
    return print_json(run.summary()) if as_json else _summarise(run)


def _require_usable_events(run: "Run") -> None:
    from suggestry.stream.operators.learning import Window

    if not (events := run.state.counts.events):
        raise SuggestryError("There are no events. Import some, or give a file of them with --input.")
    if events == run.state.counts.unrated:
        raise SuggestryError(
            f"None of the {events:,} events has a rating, an item and a known kind. Name a column with --map "
            "rating=COLUMN, name the site's kinds under [events.names] in suggestry.toml, or give the `events` "
            "operator the rating that each kind implies, such as implied = { save = 1 }."
        )
    if not run.state.moment and (windows := list(run.plan.all(Window))):
        raise SuggestryError(
            f"[{windows[0]}] is a window, but no rating has a time. Name a column with --map timestamp=COLUMN, "
            "or take the window out."
        )


def _follow(run: "Follower") -> None:
    from cli.processes import interrupt_on_signals

    interrupt_on_signals()
    shown = None
    with suppress(KeyboardInterrupt):
        while True:
            run.catch_up()
            if (summary := run.summary()) != shown:
                warn(
                    count(run.state.counts.events, "event")
                    + (f", RMSE {rmse:.4f}" if (rmse := summary["rmse"]) else "")
                )
            shown = summary
            time.sleep(1)


def _print_plan(steps: "list[OperatorSummary]", *, as_json: bool) -> None:
    if as_json:
        print_json({"plan": steps})
    else:
        rows = [
            (each.name, each.operator, ", ".join(each.inputs), each.runs, ", ".join(each.columns)) for each in steps
        ]
        print_table(["Name", "Operator", "Inputs", "Runs", "Columns"], rows, wrap=["Inputs", "Runs", "Columns"])


def _summarise(run: "Run") -> None:
    counts = run.state.counts
    say(
        f"{count(counts.events, 'event')}: {counts.unrated:,} with no rating, {counts.late:,} late, "
        f"{counts.expired:,} too late for a window."
    )
    rows = [
        (
            name,
            *(each if isinstance(each, int) else "" if each is None else f"{each:.4f}" for each in measures.values()),
        )
        for name, measures in run.summary()["tests"].items()
    ]
    if rows:
        print_table(_HEADINGS, rows, wrap=_HEADINGS[1:])
