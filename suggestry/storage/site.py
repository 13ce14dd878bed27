"""What the database says of the whole site: its id, its imported files, and the last rewrite of its past."""

import secrets

from sqlalchemy import Connection, select

from suggestry.storage.lake import Stored
from suggestry.storage.schema import batches, imports, log, site


def site_id(db: Connection) -> str:
    return str(db.scalar(select(site.c.id)))


def is_empty(db: Connection) -> bool:
    return not any(db.execute(select(table.c.id).limit(1)).first() for table in (imports, log))


def imported_files(db: Connection, **of_import: object) -> list[Stored]:
    files = select(batches.c.stored).join(imports).filter_by(**of_import)
    return [Stored(**stored) for stored in db.scalars(files)]


def last_rewrite(db: Connection) -> int:
    """The id of the last erasure, withdrawal or restore that changed the log's past."""
    return int(db.scalar(select(site.c.rewrites)) or 0)


def note_rewrite(db: Connection) -> None:
    """Outdate all that was computed from the log. Call it in the transaction that changes the log's past.

    The id is random. A counter would start again when a lost database is restored, and so repeat itself.
    """
    db.execute(site.update().values(rewrites=secrets.randbits(31)))
