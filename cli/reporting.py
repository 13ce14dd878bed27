"""`report` and `sql`."""

from collections.abc import Sequence
from datetime import date, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from cli.output import AsJson, count, print_json, print_table, say, warn
from suggestry.analytics.dimensions import COUNTS, DENOMINATOR, DIMENSIONS, RATES, DayRange

if TYPE_CHECKING:
    import polars as pl

commands = typer.Typer()

_SHORT_TABLE, _LONGEST_TABLE = 10, 1_000
_DAY = ["%Y-%m-%d"]


@commands.command()
def report(
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="DIMENSION",
            help=f"Any of {', '.join(DIMENSIONS)}. Repeat it, or use commas, to cross them.",
            show_default="a short table for each",
        ),
    ] = None,
    since: Annotated[datetime | None, typer.Option(formats=_DAY, help="The first day, in UTC.")] = None,
    until: Annotated[datetime | None, typer.Option(formats=_DAY, help="The last day, in UTC.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show how often what was served was clicked and saved."""
    from suggestry.analytics.totals import daily_totals, rates
    from suggestry.home import Home

    crossed, days = _dimensions(by or []), _days(since, until)
    totals = daily_totals(Home(), days)
    if as_json:
        groupings = [crossed] if crossed else [[each] for each in DIMENSIONS]
        about = {"first_day": totals["day"].min(), "last_day": totals["day"].max(), "denominator": DENOMINATOR}
        tables = {",".join(each): rates(totals, each).to_dicts() for each in groupings}
        print_json(about | {"total": rates(totals).row(0, named=True), "by": tables})
    elif totals.is_empty():
        say("Nothing was served on those days." if since or until else "Nothing has been served yet.")
    else:
        _print_report(totals, crossed)


@commands.command()
def sql(query: Annotated[str, typer.Argument(help="In DuckDB's dialect.")], as_json: AsJson = False) -> None:
    """Run SQL over events, items, users, follows, served, click_through and recommendations."""
    from suggestry.analytics.queries import run_query
    from suggestry.home import Home

    answer = run_query(Home(), query, most_rows=None if as_json else _LONGEST_TABLE + 1)
    if as_json:
        print_json(answer.records())
        return
    cells = [["NULL" if value is None else str(value) for value in row] for row in answer.rows[:_LONGEST_TABLE]]
    print_table(answer.columns, cells, wrap=answer.columns)
    if len(answer.rows) > _LONGEST_TABLE:
        warn(f"These are the first {_LONGEST_TABLE:,} rows. --json prints them all.")


def _dimensions(options: list[str]) -> list[str]:
    from suggestry.section import unknown

    names = list(dict.fromkeys(name.strip() for option in options for name in option.split(",")))
    for name in names:
        if name not in DIMENSIONS:
            raise typer.BadParameter(unknown("dimension", name, list(DIMENSIONS)), param_hint="--by")
    return names


def _days(since: datetime | None, until: datetime | None) -> DayRange:
    days = DayRange(since.date() if since else date.min, until.date() if until else date.max)
    if days.first > days.last:
        raise typer.BadParameter("it is after --until", param_hint="--since")
    return days


def _print_report(totals: "pl.DataFrame", crossed: list[str]) -> None:
    from suggestry.analytics.totals import most_telling, rates

    if crossed:
        _print_rates(rates(totals, crossed), crossed)
        say()
    for dimension in () if crossed else DIMENSIONS:
        groups = rates(totals, [dimension])
        _print_rates(most_telling(groups, dimension, _SHORT_TABLE), [dimension])
        left_out = groups.height - _SHORT_TABLE
        say(f"{left_out:,} more with --by {dimension}\n" if left_out > 0 else "")
    whole = rates(totals).row(0, named=True)
    say(
        f"{totals['day'].min()!s} to {totals['day'].max()!s} (UTC): {count(whole['served'], 'item')} served, "
        f"{whole['click_rate']:.2%} clicked, {whole['save_rate']:.2%} saved.",
        style="bold",
    )
    say("Both rates are shares of the items served, whether or not they were displayed.")


def _print_rates(groups: "pl.DataFrame", by: Sequence[str]) -> None:
    rows = [
        [
            *("(none)" if group[name] is None else group[name] for name in by),
            *(group[name] for name in COUNTS),
            *(f"{group[name]:.2%}" for name in RATES),
        ]
        for group in groups.iter_rows(named=True)
    ]
    headings = [name.replace("_", " ").capitalize() for name in (*by, *COUNTS, *RATES)]
    print_table(headings, rows, wrap=[heading for heading in headings if " " in heading])
