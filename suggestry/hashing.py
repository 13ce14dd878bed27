"""Content hashes. They depend on values alone: not on compression, chunking or the process."""

import hashlib
import json

import polars as pl
from pydantic_core import to_jsonable_python

_ROWS_AT_A_TIME = 200_000


def hash_value(value: object) -> str:
    """Hash anything that has a JSON form, settings and dataclasses included."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=to_jsonable_python).encode()).hexdigest()[:32]


def hash_frame(frame: pl.DataFrame) -> str:
    """Hash a frame's column names and rows. Row order counts, so sort first."""
    digest = hashlib.sha256(json.dumps(frame.columns).encode())
    # A struct's JSON repeats its field names on every row, so they are shortened to numbers.
    numbered = frame.rename({name: str(position) for position, name in enumerate(frame.columns)})
    for rows in numbered.iter_slices(_ROWS_AT_A_TIME):
        digest.update(rows.write_ndjson().encode())
    return digest.hexdigest()[:32]
