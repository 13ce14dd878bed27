"""What the Dagster UI says about a build's assets: their rows, columns and column lineage. No build depends on it."""

import inspect
from collections.abc import Iterator, Mapping

import dagster as dg
import polars as pl

from assets.metadata import columns
from suggestry.data.filters import FILTERED
from suggestry.data.tables import TABLES, TIME, Table
from suggestry.models.base import CANDIDATES, ChosenModel
from suggestry.ranking import list_builder
from suggestry.ranking.evaluation.comparison import RESULTS
from suggestry.search.terms import SEARCHED
from suggestry.storage.artifacts.nodes import (
    EMBEDDINGS,
    EVALUATION,
    EXAMPLES,
    FOLLOW_RANKER,
    IMPRESSION_EXAMPLES,
    LIVE_RANKER,
    RANKED,
    RANKER,
    READ_EXAMPLES,
    SEARCH,
    SNAPSHOTS,
    TRAINING_RANKERS,
    VALIDATED,
    WHO_TO_FOLLOW,
    filtered,
    raw,
)

LISTS = {
    "user_id": pl.String(),
    "reasons": pl.List(pl.UInt32),
    "items": pl.List(pl.Int32),
    "scores": pl.List(pl.Float32),
}
_RAW_ROWS = {
    "events": "One row per imported event, under the site's own name for it. Repeats are merged.",
    "items": "One row per imported item, with the site's own columns too. Later imports update earlier ones.",
    "users": "One row per imported user. Later imports update earlier ones.",
    "follows": "One row per imported follow, with the time at which it was first seen.",
}
_FILTERED_ROWS = {
    "events": "One row per event about an item, under Suggestry's name for its kind. Others are dropped and counted.",
    "items": "One row per item, hidden ones too, with the site's own columns as JSON in `metadata`.",
    "users": "One row per user, without the e-mail address.",
    "follows": "One row per follow of someone else.",
}


def descriptions(models: Mapping[str, ChosenModel]) -> Iterator[dg.AssetSpec]:
    for table in TABLES.values():
        yield from _table(table)
    yield from (_model(name, chosen) for name, chosen in models.items())
    events = filtered("events")
    yield dg.AssetSpec(
        SNAPSHOTS,
        description="One row per user and item that they had seen before the cut. `serve` has all the data.",
        kinds={"parquet"},
        metadata=columns(
            {"user": pl.Int32(), "item": pl.Int32(), "first": TIME, "last": TIME, "liked": pl.Boolean()},
            {
                "user": [(events, "user_id")],
                "item": [(events, "item_id"), (filtered("items"), "canonical_id")],
                "first": [(events, "timestamp")],
                "last": [(events, "timestamp")],
                "liked": [(events, "event"), (events, "rating")],
            },
        ),
    )
    yield dg.AssetSpec(
        EXAMPLES,
        description="One row per sampled candidate, with every model's features and whether it was read after the cut.",
        kinds={"arrow"},
        metadata=columns(
            {"user": pl.Int32(), "read": pl.Boolean()}, {"user": [(SNAPSHOTS, "user")], "read": [(SNAPSHOTS, "liked")]}
        ),
    )
    proposed = {column: [(model, column) for model in models] for column in CANDIDATES}
    scored = [*proposed["score"], (RANKER.asset, "ranker")]
    packed = {"user_id": "user", "reasons": "reason", "items": "item", "scores": "score"}
    by_segment, learnt = dict.fromkeys(["segment", "name", "ranker"], pl.String()), {"ranker": [(EXAMPLES, "read")]}
    yield dg.AssetSpec(
        TRAINING_RANKERS.asset,
        description="One row per ranker that is learnt from the training cuts, to be tried on the `eval` cut.",
        kinds={"parquet"},
        metadata=columns(dict.fromkeys(["name", "ranker"], pl.String()), learnt),
    )
    yield dg.AssetSpec(
        RANKER.asset,
        description="One row per segment of users, with the ranker that did best for it on the `eval` cut.",
        kinds={"parquet"},
        metadata=columns(by_segment, learnt),
    )
    yield dg.AssetSpec(
        EVALUATION.asset,
        description="One row per list, group of users, metric and cut-off, on held-out data. `report` has the plots.",
        kinds={"parquet"},
        metadata=columns(RESULTS, {"value": scored}),
    )
    yield dg.AssetSpec(
        RANKED.asset,
        description="One row per user and recommended item, in order, with the model that proposed it and its reason.",
        kinds={"parquet"},
        metadata=columns(list_builder.RANKED, proposed | {"rank": scored, "score": scored}),
    )
    yield dg.AssetSpec(
        EMBEDDINGS.asset,
        description="One row per item that has a title or a text, with its vector from `[embeddings] model`. An item "
        "is embedded again only when its text changes.",
        kinds={"onnx", "arrow"},
        metadata=columns(
            {"item_id": pl.String(), "key": pl.UInt64(), "embedding": pl.List(pl.Float32)},
            {"embedding": [(filtered("items"), "title"), (filtered("items"), "text")]},
        ),
    )
    yield dg.AssetSpec(
        SEARCH.asset,
        description="One row per file of LanceDB's full-text index of the items, and its index of their embeddings.",
        kinds={"lancedb"},
        metadata=columns(
            {"path": pl.String(), "content": pl.Binary()}, {"content": [(filtered("items"), name) for name in SEARCHED]}
        ),
    )
    yield dg.AssetSpec(
        VALIDATED.asset,
        description="The candidate for release: one row per user's list. A person decides at its `review` link.",
        kinds={"arrow"},
        metadata=columns(LISTS, {column: [(RANKED.asset, source)] for column, source in packed.items()}),
    )
    people = [(SNAPSHOTS, "user")]
    yield dg.AssetSpec(
        FOLLOW_RANKER.asset,
        description="One row per segment of users, with the ranker that best predicts whom they follow. It is learnt "
        "from the latest training cut, so it is not learnt again every day.",
        kinds={"parquet"},
        metadata=columns(by_segment, {"ranker": people}),
    )
    yield dg.AssetSpec(
        WHO_TO_FOLLOW.asset,
        description="One row per user and person to follow, in order: from follow-backs, friends of friends and SALSA "
        "on the circle of trust, ranked as items are.",
        kinds={"parquet"},
        metadata=columns(list_builder.RANKED, {"user": people, "item": people}),
    )
    yield dg.AssetSpec(
        READ_EXAMPLES,
        description="One row per sampled candidate of a request made just before a read, with its features.",
        kinds={"numba", "arrow"},
        metadata=columns({"list": pl.Int32(), "moment": pl.Float64()}, {"moment": [(events, "timestamp")]}),
    )
    yield dg.AssetSpec(
        IMPRESSION_EXAMPLES,
        description="One row per impression in a list that got a click, with the item's features when it was shown.",
        kinds={"numba", "arrow"},
        metadata=columns(
            {"list": pl.Int32(), "position": pl.Int32(), "client": pl.String(), "clicked": pl.Boolean()},
            {
                "list": [(events, "trace_token")],
                "position": [(events, "position")],
                "client": [(events, "client")],
                "clicked": [(events, "event")],
            },
        ),
    )
    yield dg.AssetSpec(
        LIVE_RANKER.asset,
        description="One row per build: the two models that order a request's candidates. `ranker` predicts the next "
        "read, and is null if there is too little to learn from. `click_model` corrects it by what was clicked.",
        kinds={"numba", "parquet"},
        metadata=columns(
            {"ranker": pl.String(), "click_model": pl.String()},
            {"ranker": [(READ_EXAMPLES, "list")], "click_model": [(IMPRESSION_EXAMPLES, "clicked")]},
        ),
    )


def _table(table: Table) -> list[dg.AssetSpec]:
    schema, source = FILTERED[table.name], raw(table.name)
    lineage = {name: [(source, name)] for name in schema if name in table.columns}
    return [
        dg.AssetSpec(
            source,
            description=_RAW_ROWS[table.name],
            kinds={"parquet"},
            metadata=columns(table.schema),
        ),
        dg.AssetSpec(
            filtered(table.name),
            description=_FILTERED_ROWS[table.name],
            kinds={"avro"},
            metadata=columns(schema, lineage),
        ),
    ]


def _model(name: str, chosen: ChosenModel) -> dg.AssetSpec:
    summary = (inspect.getdoc(chosen.model) or "").partition(">>>")[0].strip()
    lineage = {"user": [(SNAPSHOTS, "user")], "item": [(SNAPSHOTS, "item")], "score": [(SNAPSHOTS, "liked")]}
    return dg.AssetSpec(
        name,
        description=f"One row per user and candidate item, best first. {summary}",
        kinds={"parquet"},
        metadata=columns(CANDIDATES, lineage),
    )
