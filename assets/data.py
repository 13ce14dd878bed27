"""The site's four tables, raw and filtered."""

import dagster as dg

from assets.computed import partitioned_assets, whole_asset
from assets.metadata import columns
from assets.partitions import DAYS
from suggestry.artifacts.nodes import filtered, raw
from suggestry.data.filters import FILTERED
from suggestry.data.tables import EVENTS, FOLLOWS, ITEMS, USERS, Table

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


def data_assets() -> list[dg.AssetsDefinition]:
    whole = [spec for table in (ITEMS, USERS, FOLLOWS) for spec in _specs(table)]
    return [partitioned_assets(DAYS, _specs(EVENTS)), *map(whole_asset, whole)]


def _specs(table: Table) -> list[dg.AssetSpec]:
    schema, source = FILTERED[table.name], raw(table.name)
    lineage = {name: [(source, name)] for name in schema if name in table.columns}
    return [
        dg.AssetSpec(
            source,
            description=_RAW_ROWS[table.name],
            group_name="tables",
            kinds={"parquet"},
            metadata=columns(table.schema),
        ),
        dg.AssetSpec(
            filtered(table.name),
            description=_FILTERED_ROWS[table.name],
            group_name="tables",
            kinds={"avro"},
            deps=[source],
            metadata=columns(schema, lineage),
        ),
    ]
