"""What the Dagster UI shows about an asset: its columns, its facts, and links to our own pages."""

from collections.abc import Mapping, Sequence
from typing import Any

import dagster as dg
import polars as pl

from suggestry.storage.artifacts.results import Result

Lineage = Mapping[str, Sequence[tuple[str, str]]]
"""For each column, the assets and columns that it comes from."""
DATA_VERSION = "dagster/data_version"
EVALUATION_PAGE = "/evaluation"
_FACTS_NOT_SHOWN = ("inputs", "made_from", "days", "versions", "imports")


def columns(schema: Mapping[str, pl.DataType], sources: Lineage | None = None) -> dict[str, Any]:
    """An asset's schema and column lineage."""
    described = [dg.TableColumn(name, str(dtype).partition("(time_unit")[0]) for name, dtype in schema.items()]
    lineage = {
        name: [dg.TableColumnDep(dg.AssetKey(asset), column) for asset, column in origins]
        for name, origins in (sources or {}).items()
    }
    shown: dict[str, Any] = {"dagster/column_schema": dg.TableSchema(described)}
    return shown | ({"dagster/column_lineage": dg.TableColumnLineage(lineage)} if lineage else {})


def result_metadata(declared: Mapping[str, Any], result: Result) -> dict[str, Any]:
    """The row count, the file and the step's facts, with the asset's `columns`."""
    # The columns are repeated here because the UI reads column lineage only from materializations.
    facts = {name: value for name, value in result.facts.items() if value and name not in _FACTS_NOT_SHOWN}
    return {**declared, "dagster/row_count": result.rows, "file": result.main.key, **facts}


def materialized(context: dg.AssetExecutionContext, result: Result) -> dg.MaterializeResult[Any]:
    """The result of an asset that has no partitions, with its metadata."""
    shown = result_metadata(context.assets_def.metadata_by_key[context.asset_key], result)
    return dg.MaterializeResult(metadata=shown, data_version=dg.DataVersion(result.hash))


def review_page(candidate: str) -> str:
    return f"/review/{candidate}"


def gate_links(candidate: str) -> dict[str, dg.MetadataValue[str]]:
    """Metadata that links to a candidate's review. It is a plain URL, since the UI hides Markdown behind a button."""
    return {"review": dg.MetadataValue.url(review_page(candidate))}
