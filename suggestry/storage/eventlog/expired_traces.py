"""Expired traces. They are kept, compressed and without their readers, until the daily totals count them."""

import logging
import zlib
from collections.abc import Sequence
from typing import Any

import msgspec
from sqlalchemy import Connection, func, select

from suggestry.storage.schema import expired_traces

_MOST_BYTES = 2**30

logger = logging.getLogger(__name__)


def pack(traces: Sequence[Sequence[Any]]) -> bytes:
    return zlib.compress(msgspec.json.encode(traces))


def unpack(packed: bytes) -> list[list[Any]]:
    return msgspec.json.decode(zlib.decompress(packed), type=list[list[Any]])


def set_aside(db: Connection, traces: Sequence[Sequence[Any]]) -> None:
    """Store traces that are in order of id, and drop the oldest if there is no more room."""
    db.execute(expired_traces.insert(), {"first_id": traces[0][0], "last_id": traces[-1][0], "packed": pack(traces)})
    first_id, size = expired_traces.c.first_id, func.sum(func.length(expired_traces.c.packed))
    if db.execute(select(size)).scalar_one() > _MOST_BYTES:
        newer = select(first_id, size.over(order_by=first_id.desc()).label("bytes")).subquery()
        beyond = select(newer.c.first_id).where(newer.c.bytes > _MOST_BYTES)
        db.execute(expired_traces.delete().where(first_id.in_(beyond)))
        logger.warning("The oldest expired traces were dropped uncounted. `suggestry run` counts the others.")
