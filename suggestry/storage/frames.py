"""Frames as bytes, in the format that a file's suffix names."""

from collections.abc import Callable
from io import BytesIO
from typing import NamedTuple

import polars as pl
import pyarrow as pa


class Codec(NamedTuple):
    write: Callable[[pl.DataFrame, pa.NativeFile], None]
    read: Callable[[bytes], pl.DataFrame]


def _write_parquet(frame: pl.DataFrame, file: pa.NativeFile) -> None:
    frame.write_parquet(encoded := BytesIO())
    file.write(encoded.getbuffer())


def _write_avro(frame: pl.DataFrame, file: pa.NativeFile) -> None:
    # polars writes no zoned time to Avro. Every time in the lake is UTC.
    naive = frame.with_columns(pl.col(pl.Datetime("us", "UTC")).dt.replace_time_zone(None)).rechunk()
    # It cannot read back a compressed file that has no rows.
    naive.write_avro(encoded := BytesIO(), compression="snappy" if frame.height else "uncompressed", name="Row")
    file.write(encoded.getbuffer())


def _read_avro(data: bytes) -> pl.DataFrame:
    return pl.read_avro(BytesIO(data)).with_columns(pl.col(pl.Datetime).dt.replace_time_zone("UTC"))


def _write_arrow(frame: pl.DataFrame, file: pa.NativeFile) -> None:
    # One uncompressed batch, so that a memory map of the file is the table.
    table = frame.to_arrow(compat_level=pl.CompatLevel.oldest()).combine_chunks()
    with pa.ipc.new_file(file, table.schema) as writer:
        writer.write_table(table)


def _read_arrow(data: bytes) -> pl.DataFrame:
    """Numbers stay in `data`, with no copy."""
    return pl.DataFrame(pa.ipc.open_file(data).read_all())


CODECS = {
    ".parquet": Codec(_write_parquet, pl.read_parquet),
    ".avro": Codec(_write_avro, _read_avro),
    ".arrow": Codec(_write_arrow, _read_arrow),
}
