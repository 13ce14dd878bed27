"""The first build of a ten-year log, beside that of the same events in a few days."""

import tempfile
from pathlib import Path

import polars as pl
import typer

from benchmarks.commands import suggestry
from benchmarks.stages import Cost, measure
from suggestry.data.synthetic.site import generate_site
from suggestry.site.home import Home

_FEW_DAYS, _EVENTS_A_DAY, _EVENTS_PER_USER = 45, 40, 50


def main(days: int = 3650) -> None:
    events = days * _EVENTS_A_DAY
    log = generate_site(users=events // _EVENTS_PER_USER, items=1000, events=events, days=days).events
    moment = pl.col("timestamp")
    squeezed = log.with_columns(timestamp=moment.max() - (moment.max() - moment) * (_FEW_DAYS / days))
    short, long = _first_build(squeezed, _FEW_DAYS), _first_build(log, days)
    each = 1000 * (long.processor_seconds - short.processor_seconds) / (days - _FEW_DAYS)
    print(f"The long log takes {long.seconds / short.seconds:.2f} times as long, and {each:.1f} ms of CPU a day more.")


def _first_build(events: pl.DataFrame, days: int) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        home, file = Home(Path(folder, "home")), Path(folder, "events.parquet")
        events.write_parquet(file)
        suggestry(home, "import", "events", file)
        cost = measure(home, "run", "--verbose")
    print(f"{f'{events.height:,} events in {days:,} days':52}{cost}")
    return cost


if __name__ == "__main__":
    typer.run(main)
