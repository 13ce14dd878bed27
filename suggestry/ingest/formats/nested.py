"""Cells that hold lists and objects, as JSON."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import msgspec
import polars as pl

from suggestry.ingest.formats.sheets import Sheet
from suggestry.ingest.formats.typed import as_text

_ABSENT = object()


def is_json(cells: pl.Series, start: str = r"[\[{]") -> pl.Series:
    """Whether each cell is JSON that begins with the pattern `start`. JSON over 127 levels deep does not count."""
    texts = cells.cast(pl.String)
    starts = texts.str.contains(f"^{start}").fill_null(False)
    return texts.set(~starts, None).str.json_path_match("$").is_not_null() if starts.any() else starts


def holds_objects(cells: pl.Series) -> pl.Series:
    return is_json(cells, r'\[?\{"') if cells.dtype == pl.String else pl.repeat(False, len(cells), eager=True)


def with_fields(sheet: Sheet, paths: Iterable[str]) -> tuple[Sheet, set[str]]:
    """Add a column for each path such as `title.rendered`. Also gives the columns that the paths lead into."""
    fields, roots = [], set()
    for path in sorted(set(paths) - set(sheet.cells.columns)):
        if root := max((name for name in sheet.cells.columns if path.startswith(f"{name}.")), key=len, default=None):
            keys, cells = path.removeprefix(f"{root}.").split("."), sheet.cells[root]
            values = [
                _field(msgspec.json.decode(cell), keys) if is_nested else None if cell == "" else _ABSENT
                for cell, is_nested in zip(cells, is_json(cells), strict=True)
            ]
            # A path that no row has gets no column, so it is later refused as a missing column.
            if any(value is not _ABSENT and value is not None for value in values) or _ABSENT not in values:
                fields.append(
                    pl.Series(path, [None if each is _ABSENT else as_text(each) for each in values], pl.String)
                )
                roots.add(root)
    return replace(sheet, cells=sheet.cells.hstack(fields)), roots


def one_row_for_each(sheet: Sheet, name: str, event_id: str | None) -> Sheet:
    """Repeat each row whose cell is a list of ids, once for each. Each gets an event id of its own."""
    cells = sheet.cells[name]
    if cells.dtype != pl.String or not (are_lists := is_json(cells, r"\[") & ~holds_objects(cells)).any():
        return sheet
    lists = [
        [as_text(each) for each in msgspec.json.decode(cell)] if is_list else [cell]
        for cell, is_list in zip(cells, are_lists, strict=True)
    ]
    spread = pl.DataFrame({"id": pl.Series(lists, dtype=pl.List(pl.String))}).with_row_index()
    spread = spread.explode("id", empty_as_null=False)
    rows = sheet.cells[spread["index"]].with_columns(spread["id"].alias(name))
    if event_id:
        is_shared = pl.lit(are_lists[spread["index"]]) & (rows[event_id] != "")
        own = pl.when(is_shared).then(rows[event_id] + "/" + rows[name]).otherwise(rows[event_id])
        rows = rows.with_columns(own.alias(event_id))
    return replace(sheet, cells=rows, lines=sheet.lines[spread["index"]])


def path_into(name: str, cell: str) -> str:
    """The likeliest path to a text in an object, or in a list of them.

    >>> path_into("tags", '[{"id": "t1", "name": "Nature"}]')
    'tags.name'
    """
    value = msgspec.json.decode(cell)
    keys = list(value[0] if isinstance(value, list) else value)
    return f"{name}.{next((key for key in ('rendered', 'name') if key in keys), keys[0])[:100]}"


def _field(value: Any, keys: list[str]) -> Any:
    if not keys or value is None:
        return value
    if isinstance(value, list):
        found = [each for each in (_field(part, keys) for part in value) if each is not _ABSENT]
        flat = [part for each in found for part in (each if isinstance(each, list) else [each])]
        return flat if found or not value else _ABSENT
    return _field(value[keys[0]], keys[1:]) if isinstance(value, dict) and keys[0] in value else _ABSENT
