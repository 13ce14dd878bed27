"""Avro and Parquet, and how their typed values, and JSON's, become cells."""

from collections.abc import Iterable
from datetime import date
from itertools import chain
from typing import IO, Any

import fastavro
import msgspec
import polars as pl

from suggestry.data.tables import TIME
from suggestry.ingest.formats.sheets import Sheet, TextOptions, UnreadableError, gather, limit_columns

_EXACT_IN_A_FLOAT = 2**53


def read_avro(file: IO[bytes], _: TextOptions) -> Sheet:
    try:
        records: Iterable[Any] = fastavro.reader(file)
        return gather(enumerate(records, 1), frame_of_records, [])
    except (ValueError, IndexError, AttributeError, TypeError) as error:
        raise UnreadableError(f"this is not a whole Avro file of records ({error})") from error


def read_parquet(file: IO[bytes], _: TextOptions) -> Sheet:
    try:
        typed = pl.read_parquet(file.read())
    except pl.exceptions.PolarsError as error:
        raise UnreadableError(f"this is not a whole Parquet file ({error})") from error
    return Sheet(cells_of_frame(typed), pl.int_range(1, typed.height + 1, eager=True))


def cells_of_frame(typed: pl.DataFrame) -> pl.DataFrame:
    limit_columns(typed.width)
    return pl.DataFrame([_cells(column) for column in typed])


def _cells(column: pl.Series) -> pl.Series:
    if isinstance(column.dtype, pl.Datetime):
        return column.dt.convert_time_zone("UTC").cast(TIME)
    if column.dtype.is_float():
        whole = column.set((column != column.round()) | ~(column.abs() < _EXACT_IN_A_FLOAT), None).cast(pl.Int64)
        column = whole.cast(pl.String).fill_null(column.fill_nan(None).cast(pl.String))
    if column.dtype.is_integer() or column.dtype in (pl.String, pl.Categorical, pl.Enum, pl.Boolean, pl.Date, pl.Null):
        return column.cast(pl.String).fill_null("")
    return pl.Series(column.name, [as_text(value) for value in column.to_list()], pl.String)


def as_text(value: object) -> str:
    match value:
        case None | str():
            return value or ""
        case float() if value != value:  # pandas writes a missing number as NaN,
            return ""
        case float() if value.is_integer() and abs(value) < _EXACT_IN_A_FLOAT:  # and then the id 7 beside it as 7.0.
            return str(int(value))
        case bool() | list() | dict():
            return msgspec.json.encode(value, enc_hook=str).decode()
        case date():
            return value.isoformat()
        case bytes():
            try:
                return value.decode()
            except UnicodeDecodeError:
                raise UnreadableError(f"it has binary values, such as {value[:16]!r}. Write them as text") from None
    return str(value)


def frame_of_records(records: list[dict[str, Any]]) -> pl.DataFrame:
    names = dict.fromkeys(chain.from_iterable(records))
    limit_columns(len(names))
    columns = {name: [as_text(row[name]) if name in row else None for row in records] for name in names}
    return pl.DataFrame(columns, dict.fromkeys(names, pl.String))
