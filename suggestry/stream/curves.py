"""The error curves of the queries in the settings, replayed from the start and kept in the lake."""

import polars as pl

from suggestry.site.home import Home
from suggestry.storage.artifacts.nodes import Node
from suggestry.storage.artifacts.planner import Record
from suggestry.storage.artifacts.records import UNPLANNED, save_record
from suggestry.storage.artifacts.results import Result
from suggestry.stream.accuracy import POINT
from suggestry.stream.following import Follower
from suggestry.stream.plan import load_plan

STREAM_ERRORS = Node("stream_errors")
CURVES = pl.Schema({"query": pl.String(), "test": pl.String(), **POINT})


def keep_curves(home: Home) -> Result:
    curves, facts = [CURVES.to_frame()], dict[str, object]()
    with home.lock():
        for query, path in home.settings.streams.queries.items():
            with Follower(home, load_plan(home.path / path).without_files(), home.settings.events.names) as run:
                run.catch_up()
            for test, curve in run.curves().items():
                curves.append(curve.with_columns(query=pl.lit(query), test=pl.lit(test)).select(list(CURVES)))
            facts |= {f"{query} {name}": run.summary()[name] for name in ("events", "late", "rmse")}
        result = Result({"curves": home.lake.put(f"{STREAM_ERRORS.asset}/curves.parquet", pl.concat(curves))}, facts)
        with home.state.write() as db:
            save_record(db, STREAM_ERRORS, Record(UNPLANNED, result))
    return result
