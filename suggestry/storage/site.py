"""The site's one row: its identity, and how often its past has been rewritten."""

from sqlalchemy import Connection, select

from suggestry.storage.schema import imports, log, site


def site_id(db: Connection) -> str:
    return str(db.scalar(select(site.c.id)))


def is_empty(db: Connection) -> bool:
    return not any(db.execute(select(table.c.id).limit(1)).first() for table in (imports, log))


def count_rewrites(db: Connection) -> int:
    return int(db.scalar(select(site.c.rewrites)) or 0)


def note_rewrite(db: Connection) -> None:
    db.execute(site.update().values(rewrites=site.c.rewrites + 1))
