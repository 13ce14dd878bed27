"""What the database says of the whole site: its id, its imported files, and how often its past was rewritten."""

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


def count_rewrites(db: Connection) -> int:
    return int(db.scalar(select(site.c.rewrites)) or 0)


def note_rewrite(db: Connection) -> None:
    db.execute(site.update().values(rewrites=site.c.rewrites + 1))
