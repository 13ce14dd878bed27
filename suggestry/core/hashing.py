"""Content hashes. They depend on values alone: not on compression, chunking or the process."""

import hashlib
import json
from collections.abc import Iterator

import numpy as np
import polars as pl
from pydantic_core import to_jsonable_python

_TEXTS_AT_A_TIME = 65_536


def hash_value(value: object) -> str:
    """Hash anything that has a JSON form, settings and dataclasses included."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=to_jsonable_python).encode()).hexdigest()[:32]


def hash_frame(frame: pl.DataFrame) -> str:
    """Hash a frame's column names and values. Row order counts, so sort first."""
    digest = hashlib.sha256(json.dumps([frame.columns, frame.height]).encode())
    for column in frame:
        for values in _buffers(column):
            digest.update(values)
    return digest.hexdigest()[:32]


def _buffers(column: pl.Series) -> Iterator[bytes | memoryview]:
    """A column as canonical bytes. Arrow's own buffers will not do, since they vary with chunking and padding."""
    # Columns that are all null, or have no nulls, skip the call to polars, which is most of the cost on a small frame.
    nulls, size = column.null_count(), len(column)
    yield np.packbits(column.is_null().to_numpy() if 0 < nulls < size else np.full(size, bool(nulls))).tobytes()
    if nulls == size:
        return
    present = column.drop_nulls() if nulls else column
    if isinstance(column.dtype, pl.List):
        yield present.list.len().to_numpy().tobytes()
        yield from _buffers(present.explode(empty_as_null=False))
    elif column.dtype == pl.Binary:
        yield present.bin.size().to_numpy().tobytes()
        yield from present
    elif column.dtype == pl.String:
        yield present.str.len_bytes().to_numpy().tobytes()
        for start in range(0, len(present), _TEXTS_AT_A_TIME):
            yield present.slice(start, _TEXTS_AT_A_TIME).str.join().cast(pl.Binary).item()
    else:
        yield from (np.ascontiguousarray(chunk.to_numpy()).data for chunk in present.to_physical().get_chunks())
