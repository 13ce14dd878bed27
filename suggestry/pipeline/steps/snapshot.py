"""The filtered tables -> one cut's snapshot, with what it holds out."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import polars as pl

from suggestry.core.errors import SuggestryError
from suggestry.data.cuts import SERVE, Cut
from suggestry.data.filters import FILTERED
from suggestry.data.holdout import hold_out
from suggestry.data.kinds import INTEREST, describe_counts
from suggestry.data.listed import has_catalogue, known_ids, unlisted
from suggestry.data.periods import period_events, period_items
from suggestry.data.snapshot import RatingScale
from suggestry.data.urls import by_item
from suggestry.pipeline.loading import SNAPSHOT_PARTS, forget_snapshot
from suggestry.storage.artifacts.nodes import EMBEDDINGS, filtered
from suggestry.storage.artifacts.results import Inputs, Output
from suggestry.storage.lake import Stored


def take(
    inputs: Inputs, *, cut: Cut, rating_scale: RatingScale, max_age_days: float | None, imported_items: int
) -> Output:
    forget_snapshot()
    tables = {table: _read(inputs, table) for table in FILTERED}
    tables["events"] = by_item(tables["events"], tables["items"])
    only_listed = has_catalogue(tables["items"], tables["events"]["item_id"].drop_nulls(), imported_items)
    held = hold_out(cut, tables, rating_scale, max_age_days, only_listed=only_listed)
    snapshot = held.snapshot
    if cut.name == SERVE and snapshot.liked.is_empty():
        _require_items_alone(inputs, tables)
    period = period_events(cut, tables["events"], snapshot)
    parts = {name: getattr(snapshot, name) for name in SNAPSHOT_PARTS} | {
        "audience": held.audience,
        "labels": held.labels,
        "period_events": period,
        "period_items": period_items(tables["items"], period, snapshot),
    }
    facts: dict[str, object] = {
        "now": snapshot.now and snapshot.now.isoformat(),
        "audience": held.audience.height,
        "held_out": cut.held_out,
        "only_listed": only_listed,
    }
    if cut.name == SERVE and only_listed:
        ids = unlisted(tables["events"]["item_id"].drop_nulls(), known_ids(tables["items"]))
        facts["unlisted"] = {"events": len(ids), "ids": ids.n_unique()}
    files = {f"{name}.parquet": rows for name, rows in parts.items()}
    if EMBEDDINGS in inputs.results:  # Only this cut's own, so that a new item leaves the earlier cuts as they were.
        own = pl.concat([snapshot.item_ids, parts["period_items"]["item_id"]]).implode()
        files[f"{EMBEDDINGS.asset}.arrow"] = inputs.read(EMBEDDINGS).filter(pl.col("item_id").is_in(own))
    return Output(files, facts)


def _read(inputs: Inputs, table: str) -> pl.DataFrame:
    def read(file: Stored) -> pl.DataFrame:
        """Read a file, and replace each all-null column by a new one, which takes no memory."""
        rows = inputs.lake.read(file)
        return pl.DataFrame([each.rechunk() if each.count() else each.clear(len(each)) for each in rows])

    files = [each.main for each in inputs.partitions_of(filtered(table)) if each.main.rows]
    with ThreadPoolExecutor(8) as pool:  # polars reads each Avro file in one thread, and S3 is slow to answer.
        return pl.concat([FILTERED[table].to_frame(), *pool.map(read, files)])


def _require_items_alone(inputs: Inputs, tables: dict[str, pl.DataFrame]) -> None:
    """Items make a release though nobody has read one, unless the reading may be there under names that we lack."""
    unknown = Counter[str]()
    for day in inputs.partitions_of(filtered("events")):
        unknown.update(day.facts["unknown_events"])
    if not (unknown or tables["items"]["hidden"].all()):
        return
    if not (found := unknown + Counter(dict(tables["events"]["event"].value_counts().iter_rows()))):
        raise SuggestryError(
            "There are no items or events yet. Start with `suggestry init URL`, or `suggestry import`."
        )
    raise SuggestryError(
        f"No event shows interest in an item. The kinds found are {describe_counts(found)}. "
        f"Under [events.names] in suggestry.toml, map your names onto {', '.join(INTEREST)}."
    )
