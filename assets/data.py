"""The site's four tables, raw and filtered."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from assets.metadata import columns, materialized, outcome
from assets.partitions import DAYS
from resources.home import HomeResource
from suggestry.data.filters import FILTERED
from suggestry.data.tables import TABLES, Table
from suggestry.pipeline.nodes import Node, filtered, raw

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


class Days(dg.Config):
    days: list[str] = []  # noqa: RUF012 (pydantic copies defaults)
    """Computes these in place of the run's partitions, which can only be a range."""


def data_assets() -> Iterator[dg.AssetsDefinition]:
    for table in TABLES.values():
        define = _by_day if table.name == "events" else _whole
        yield define(**_raw(table))
        yield define(**_filtered(table))


def _raw(table: Table) -> dict[str, Any]:
    described = {"description": _RAW_ROWS[table.name], "metadata": columns(table.schema)}
    return {"name": raw(table.name), "kinds": {"parquet"}, **described}


def _filtered(table: Table) -> dict[str, Any]:
    schema, source = FILTERED[table.name], raw(table.name)
    lineage = {name: [(source, name)] for name in schema if name in table.columns}
    described = {"description": _FILTERED_ROWS[table.name], "metadata": columns(schema, lineage)}
    return {"name": filtered(table.name), "kinds": {"avro"}, "deps": [source], **described}


def _whole(name: str, **spec: Any) -> dg.AssetsDefinition:
    def table(context: dg.AssetExecutionContext, home: HomeResource) -> dg.MaterializeResult[Any]:
        with home.building() as build:
            return materialized(context, build.compute(Node(name)))

    return dg.asset(table, name=name, **spec)


def _by_day(name: str, **spec: Any) -> dg.AssetsDefinition:
    def days(context: dg.AssetExecutionContext, config: Days, home: HomeResource):  # type: ignore[no-untyped-def]
        with home.building() as build:

            def compute(day: str) -> dg.AssetMaterialization:
                result = build.compute(Node(name, day))
                version = {"dagster/data_version": result.hash}
                return dg.AssetMaterialization(name, metadata=outcome(context, result), partition=day, tags=version)

            if config.days:
                yield from map(compute, config.days)
                return
            each_day = [compute(day) for day in context.partition_keys]
        # Steps downstream wait for this result. It stamps all of the days alike, so each day's own comes after it.
        yield dg.MaterializeResult()
        yield from each_day

    spec |= {"partitions_def": DAYS, "backfill_policy": dg.BackfillPolicy.single_run(), "output_required": False}
    return dg.asset(days, name=name, **spec)
