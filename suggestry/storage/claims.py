"""A claim ties a lake to one state database. Pruning deletes what that database does not know, so no other may write.

A claim is an object named after the site. It holds the time of the latest import, by which a stale copy of the
database is recognised.
"""

from sqlalchemy import Connection, select

from suggestry.core.errors import SuggestryError
from suggestry.storage.lake import CLAIM_PREFIX, Lake
from suggestry.storage.objects import MissingError
from suggestry.storage.schema import imports
from suggestry.storage.site import imported_files, site_id


def claim_lake(db: Connection, lake: Lake) -> None:
    """Refuse a lake that is not this database's, or else bring the claim up to date."""
    site, times = site_id(db), [at.isoformat() for at in db.scalars(select(imports.c.at).order_by(imports.c.id))]
    if (claimed := read_claim(lake, site)) is None:
        _require_own_files(db, lake)
    elif claimed and claimed not in times:
        raise SuggestryError(
            f"The lake at {lake.objects.url()} has an import of {claimed[:16]} that this database does not know, so "
            "nothing was changed. If this is a copy of the site, give it a lake of its own with `suggestry backup` "
            f"and `restore`. To let it take over, and delete what it does not know, delete {CLAIM_PREFIX}{site} there."
        )
    if claimed != (latest := times[-1] if times else ""):
        write_claim(lake, site, latest)


def read_claim(lake: Lake, site: str) -> str | None:
    try:
        with lake.objects.open(CLAIM_PREFIX + site) as file:
            return str(file.read().decode())
    except MissingError:
        return None


def write_claim(lake: Lake, site: str, latest_import: str = "") -> None:
    with lake.objects.create(CLAIM_PREFIX + site) as file:
        file.write(latest_import.encode())


def _require_own_files(db: Connection, lake: Lake) -> None:
    present, imported = lake.objects.keys(), {file.key for file in imported_files(db)}
    if (present or imported) and present.isdisjoint(imported):
        problem = "holds files that are not this site's" if present else "lacks this site's files"
        raise SuggestryError(
            f"The lake at {lake.objects.url()} {problem}, so nothing was changed. A new site needs an empty lake. "
            "To move a site, or to replace a lost database, use `suggestry restore` with a backup."
        )
