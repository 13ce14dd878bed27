"""Which rows a restore puts back, and which of the home's own it leaves standing."""

from sqlalchemy import Connection, func, select

from suggestry.backups.copying import TABLES, copy_rows
from suggestry.eventlog.log import end_of_log
from suggestry.storage.bulk import among, replace_all
from suggestry.storage.schema import (
    BY_READER,
    api_keys,
    backups,
    erasure_keys,
    erasures,
    link_revocations,
    log,
    notifications,
    progress,
    signing_secrets,
)
from suggestry.storage.site import is_empty

_STANDING = (erasures, erasure_keys, backups, *BY_READER)
"""Here the home's rows win, so that a restore revives no user, subscription or link, and repeats no mail."""
_TOLD_TO_READERS = (notifications, progress, signing_secrets)
"""A site that goes back keeps its own, so that it repeats no notification and the links that it has sent still work."""


def replace_rows(source: Connection, db: Connection, *, same_site: bool) -> None:
    goes_back = same_site and not is_empty(db)
    tables = [table for table in TABLES if not (goes_back and table in _TOLD_TO_READERS)]
    standing = {table: db.execute(select(table)).mappings().all() for table in _STANDING}
    if not standing[erasures]:  # Every key that is kept costs a hash for each id.
        standing[erasure_keys] = []
    revoked = {row["user_id"]: row["count"] for row in source.execute(select(link_revocations)).mappings()}
    standing[link_revocations] = [
        row for row in standing[link_revocations] if row["count"] >= revoked.get(row["user_id"], 0)
    ]
    keys = db.execute(select(api_keys)).mappings().all()
    for table in reversed(tables):
        # What has been posted since carries on from the backup's log, so the service and the next build take it in.
        db.execute(log.delete().where(log.c.id <= end_of_log(source)) if table is log and goes_back else table.delete())
    # A retry may have come again after its first was pruned. The backup's entry then answers for both.
    for is_repeated in among(log.c.identity, source.scalars(select(log.c.identity).where(log.c.identity.is_not(None)))):
        db.execute(log.update().where(is_repeated).values(identity=None))
    copy_rows(source, db, tables)
    for table, rows in standing.items():
        replace_all(db, table, rows)
    for key in keys:  # The same number may be another key's in the backup.
        if not db.execute(api_keys.update().filter_by(digest=key["digest"]).values(revoked=key["revoked"])).rowcount:
            db.execute(api_keys.insert(), {**key, "id": (db.scalar(select(func.max(api_keys.c.id))) or 0) + 1})
