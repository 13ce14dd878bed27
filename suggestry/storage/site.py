"""What ties a lake to its state database, and tells API workers that the past has been rewritten."""

from contextlib import suppress

from sqlalchemy import Connection, select

from suggestry.errors import SuggestryError
from suggestry.storage.lake import Lake
from suggestry.storage.objects import MissingError
from suggestry.storage.schema import batches, site


def site_id(db: Connection) -> str:
    return str(db.scalar(select(site.c.id)))


def count_rewrites(db: Connection) -> int:
    return int(db.scalar(select(site.c.rewrites)) or 0)


def note_rewrite(db: Connection) -> None:
    db.execute(site.update().values(rewrites=site.c.rewrites + 1))


def claim_lake(db: Connection, lake: Lake) -> None:
    """Refuse a lake that is not this database's, since pruning deletes what the database does not know."""
    claim = f"site-{site_id(db)}"
    with suppress(MissingError), lake.objects.open(claim):
        return
    present, imported = lake.objects.keys(), {stored["key"] for stored in db.scalars(select(batches.c.stored))}
    if (present or imported) and present.isdisjoint(imported):
        problem = "holds files that are not this site's" if present else "lacks this site's files"
        raise SuggestryError(
            f"The lake at {lake.objects.url()} {problem}, so nothing was changed. A new site needs an empty lake. "
            "To move a site, run `suggestry backup` under the old [storage] settings, and `restore` under the new."
        )
    with lake.objects.create(claim):
        pass
