"""`report` and `sql`."""

from collections.abc import Sequence
from datetime import UTC, date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cli.output import AsJson, count, print_json, print_table, say, warn
from suggestry.analytics.dimensions import COUNTS, DENOMINATOR, DIMENSIONS, ITEM, RATES, DayRange, parse_day
from suggestry.core.errors import SuggestryError

if TYPE_CHECKING:
    import polars as pl

    from suggestry.site.home import Home

commands = typer.Typer()

_SHORT_TABLE, _TABLE_OF_ITEMS, _LONGEST_TABLE = 10, 50, 1_000
_CHOICES = [*DIMENSIONS, ITEM]


@commands.command()
def report(
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="DIMENSION",
            help=f"Any of {', '.join(_CHOICES)}. Repeat it, or use commas, to cross them.",
            show_default="a short table for each",
        ),
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="DAY", help="The first UTC day: 2025-03-01, today, yesterday or '7 days ago'.")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="DAY", help="The last UTC day, written likewise.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show how often what was served was clicked, saved and finished, and led to a conversion."""
    from suggestry.analytics.totals import daily_totals, item_totals, rates
    from suggestry.site.home import Home

    crossed, days = _dimensions(by or []), _days(since, until)
    home = Home()
    totals = item_totals(home, crossed, days) if ITEM in crossed else daily_totals(home, days)
    if as_json:
        groupings = [crossed] if crossed else [[each] for each in DIMENSIONS]
        about = {"first_day": totals["day"].min(), "last_day": totals["day"].max(), "denominator": DENOMINATOR}
        tables = {",".join(each): _titled(home, rates(totals, each)).to_dicts() for each in groupings}
        print_json(about | {"total": rates(totals).row(0, named=True), "by": tables})
    elif totals.is_empty():
        say("Nothing was served on those days." if since or until else "Nothing has been served yet.")
    else:
        _print_report(home, totals, crossed)


@commands.command()
def sql(
    query: Annotated[str, typer.Argument(help="In DuckDB's dialect.")],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save every row, as .csv, .tsv, .jsonl, .parquet or .avro.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Run SQL over events, items, users, follows, served, click_through and recommendations."""
    from suggestry.analytics.queries import run_query, save_query
    from suggestry.site.home import Home

    if out:
        saved = save_query(Home(), query, out)
        if as_json:
            print_json({"rows": saved})
        else:
            say(f"Wrote {count(saved, 'row')} to {out}.")
        return
    answer = run_query(Home(), query, most_rows=None if as_json else _LONGEST_TABLE + 1)
    if as_json:
        print_json(answer.records())
        return
    cells = [["NULL" if value is None else str(value) for value in row] for row in answer.rows[:_LONGEST_TABLE]]
    print_table(answer.columns, cells, wrap=answer.columns)
    if len(answer.rows) > _LONGEST_TABLE:
        warn(f"These are the first {_LONGEST_TABLE:,} rows. --json prints them all, and --out saves them.")


def _dimensions(options: list[str]) -> list[str]:
    from suggestry.core.section import unknown

    names = list(dict.fromkeys(name.strip() for option in options for name in option.split(",")))
    for name in names:
        if name not in _CHOICES:
            raise typer.BadParameter(unknown("dimension", name, _CHOICES), param_hint="--by")
    return names


def _days(since: str | None, until: str | None) -> DayRange:
    def day(text: str, option: str) -> date:
        try:
            return parse_day(text, datetime.now(UTC).date())
        except SuggestryError as error:
            raise typer.BadParameter(str(error), param_hint=option) from None

    days = DayRange(
        date.min if since is None else day(since, "--since"), date.max if until is None else day(until, "--until")
    )
    if days.first > days.last:
        raise typer.BadParameter("it is after --until", param_hint="--since")
    return days


def _titled(home: "Home", groups: "pl.DataFrame") -> "pl.DataFrame":
    from suggestry.data.tables import ITEMS
    from suggestry.ingest.current import current_rows

    if ITEM not in groups.columns:
        return groups
    titles = ITEMS.complete(current_rows(home, ITEMS)).select("title", item="item_id")
    return groups.join(titles, ITEM, "left", maintain_order="left")


def _print_report(home: "Home", totals: "pl.DataFrame", crossed: list[str]) -> None:
    from suggestry.analytics.totals import rates, short_table
    from suggestry.bundle.settings import DEFAULT_CLIENT
    from suggestry.storage.eventlog.traces import NAMING_PEOPLE

    if "client" in totals.columns:
        totals = totals.with_columns(totals["client"].fill_null(DEFAULT_CLIENT))
    if ITEM in crossed:
        groups = rates(totals, crossed)
        _print_rates(_titled(home, groups.head(_TABLE_OF_ITEMS)), [*crossed, "title"])
        left_out = groups.height - _TABLE_OF_ITEMS
        say(f"{left_out:,} more with --json\n" if left_out > 0 else "")
    elif crossed:
        _print_rates(rates(totals, crossed), crossed)
        say()
    for dimension in () if crossed else DIMENSIONS:
        groups = rates(totals, [dimension])
        _print_rates(short_table(groups, dimension, _SHORT_TABLE), [dimension])
        left_out = groups.height - _SHORT_TABLE
        say(f"{left_out:,} more with --by {dimension}\n" if left_out > 0 else "")
    whole = rates(totals).row(0, named=True)
    say(
        f"{totals['day'].min()!s} to {totals['day'].max()!s} (UTC): {count(whole['served'], 'item')} served, "
        f"{whole['click_rate'] or 0:.2%} clicked, {whole['save_rate'] or 0:.2%} saved.",
        style="bold",
    )
    if whole["finishes"] or whole["conversions"]:
        finishes, conversions = count(whole["finishes"], "finished read"), count(whole["conversions"], "conversion")
        say(f"They led to {finishes} and {conversions}.")
    say("Rates are shares of the items served, whether or not they were displayed.")
    if totals["route"].is_in(NAMING_PEOPLE).any():
        say("Suggested people and notifications count only in tables by route.")
    if ITEM in crossed:
        say("Items are counted only on the days that still have their traces.")


def _print_rates(groups: "pl.DataFrame", by: Sequence[str]) -> None:
    """The columns that are all zero are left out, but for clicks, so that the table fits a terminal."""
    counts = [name for name in COUNTS if name == "clicks" or groups[name].sum()]
    rates = [rate for rate, name in RATES.items() if name in counts]
    rows = [
        [
            *("(none)" if group[name] is None else group[name] for name in by),
            *(group[name] for name in counts),
            *(f"{group[name]:.2%}" for name in rates),
        ]
        for group in groups.iter_rows(named=True)
    ]
    headings = [name.replace("_", " ").capitalize() for name in (*by, *counts, *rates)]
    print_table(headings, rows, wrap=[heading for heading in headings if " " in heading or heading == "Title"])
