"""The processor time of a build of Deskdrop with many one-visit ids added, beside one without."""

import tempfile
from pathlib import Path

import polars as pl
import typer

from benchmarks.commands import suggestry
from benchmarks.live_replay import DESKDROP_KINDS
from benchmarks.stages import measure
from suggestry.site.home import Home


def main(events: Path, items: Path, ids: int = 130_000) -> None:
    """EVENTS and ITEMS are Deskdrop's files. Each added id views what a real reader did, at the same time."""
    log = pl.read_csv(events, infer_schema=False).select(
        "timestamp", user_id="personId", item_id="contentId", event=pl.col("eventType").replace_strict(DESKDROP_KINDS)
    )
    titles = pl.read_csv(items, infer_schema=False).rename({"contentId": "item_id"})
    visits = log.filter(event="view").sample(ids, with_replacement=True, seed=0)
    visits = visits.with_columns(user_id=pl.format("cookie-{}", pl.int_range(pl.len())))
    plain, flooded = _build("As it is", log, titles), _build(f"With {ids:,} ids", pl.concat([log, visits]), titles)
    print(f"The added ids take {flooded / plain:.2f} times the processor time (target: at most 2, aim: 1.3).")


def _build(name: str, events: pl.DataFrame, items: pl.DataFrame) -> float:
    with tempfile.TemporaryDirectory() as folder:
        home = Home(Path(folder, "home"))
        for table, rows in {"events": events, "items": items}.items():
            rows.write_csv(file := Path(folder, f"{table}.csv"))
            suggestry(home, "import", table, file)
        print(name)
        cost = measure(home, "run", "--verbose")
    print(f"  {'run':50}{cost}")
    return cost.processor_seconds


if __name__ == "__main__":
    typer.run(main)
