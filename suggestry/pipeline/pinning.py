"""How much of the log a build learns from."""

from sqlalchemy import Connection, func, select

from suggestry.storage.schema import builds


def pinned_offset(db: Connection) -> int:
    return db.execute(select(func.max(builds.c.log_offset))).scalar() or 0
