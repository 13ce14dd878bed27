"""The standard query beside River's BiasedMF, each testing and then learning; and memory under a window."""

import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import psutil  # type: ignore[import-untyped]
import typer

from benchmarks.timing import race
from suggestry.data.tables import EVENTS, TIME
from suggestry.ingest.files.importing import ImportOptions
from suggestry.stream.files import Files
from suggestry.stream.plan import Plan, load_plan, template
from suggestry.stream.run import Run

WINDOW = '[recent]\noperator = "window"\ninput = "split.learning"\ndays = 20\n'
A_DAY, SHORT_DAYS = 10_000, 60


def main(ratings: Path) -> None:
    """RATINGS is a file of events with `user_id`, `item_id`, `rating` and `timestamp`."""
    from river import optim, reco

    plan, rmse = _plan(template()), {}
    (events,) = Files(ratings, None).read_events(ImportOptions(), {})
    rows = events.select("user_id", "item_id", "rating").rows()
    values = events["rating"].to_numpy()

    def ours() -> None:
        """From a frame with text ids to the curve of errors."""
        with Run(plan) as run:
            run.take(events)
        rmse["ours"] = run.summary()["rmse"]

    def peer() -> None:
        model: Any = reco.BiasedMF(bias_optimizer=optim.SGD(0.025), latent_optimizer=optim.SGD(0.05), seed=0)
        predictions = []
        for user, item, rating in rows:
            predictions.append(model.predict_one(user, item))
            model.learn_one(user, item, rating)
        rmse["River"] = np.sqrt(np.mean((np.clip(predictions, values.min(), values.max()) - values) ** 2))

    mine, theirs = race({"The standard query": ours, "River's BiasedMF": peer}).values()
    print(f"Ratings a second: {len(rows) / mine:,.0f}, and River's {len(rows) / theirs:,.0f}")
    print(f"That is {theirs / mine:.1f} times as fast (target: 10; aim: 50)")
    print(f"RMSE: {rmse['ours']:.4f}, and River's {rmse['River']:.4f}")

    windowed = template().replace('\ninput = "split.learning"', '\ninput = "recent"') + WINDOW
    for name, query in (("With a window", windowed), ("With none", template())):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            short, long = fresh.submit(_peak_megabytes, query).result()
        print(
            f"{name}: at most {short:.0f} MB over {A_DAY * SHORT_DAYS:,} ratings, and {long:.0f} MB over ten times as "
            f"many ({long / short:.2f} times)"
        )


def _plan(query: str) -> Plan:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "query.toml")).write_text(query)
        return load_plan(path)


def _peak_megabytes(query: str) -> tuple[float, float]:
    """The process's resident memory, on a stream whose users and items keep changing."""
    generator, process, sizes = np.random.default_rng(0), psutil.Process(), []
    with Run(_plan(query)) as run:
        for day in range(10 * SHORT_DAYS):
            columns = {
                "user_id": generator.integers(0, 10_000, A_DAY) + 1_000 * day,
                "item_id": generator.integers(0, 2_000, A_DAY) + 100 * day,
                "rating": generator.integers(1, 6, A_DAY),
                "timestamp": np.linspace(day, day + 1, A_DAY) * 86_400e6,
            }
            made = pl.DataFrame(columns).cast(pl.Int64).with_columns(event=pl.lit("rate"))
            run.take(EVENTS.complete(made.cast({"user_id": str, "item_id": str, "rating": float, "timestamp": TIME})))
            sizes.append(process.memory_info().rss / 1e6)
    return max(sizes[:SHORT_DAYS]), max(sizes)


if __name__ == "__main__":
    typer.run(main)
