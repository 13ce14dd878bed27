"""Which rows a restore puts back, and which of the home's own it leaves standing."""

from sqlalchemy import Connection, func, select

from suggestry.backups.copying import TABLES, copy_rows
from suggestry.online.log import end_of_log
from suggestry.storage.schema import (
    api_keys,
    backups,
    digests,
    erasures,
    log,
    notifications,
    progress,
    signing_secrets,
    unsubscribed,
)
from suggestry.storage.site import is_empty
from suggestry.storage.state import replace_row

_STANDING = (erasures, unsubscribed, digests, backups)
"""Here the home's rows win, so that a restore revives no user or subscription, and repeats no digest."""
_TOLD_TO_READERS = (notifications, progress, signing_secrets)
"""A site that goes back keeps its own, so that it repeats no notification and the links that it has sent still work."""


def replace_rows(source: Connection, db: Connection, *, same_site: bool) -> None:
    goes_back = same_site and not is_empty(db)
    tables = [table for table in TABLES if not (goes_back and table in _TOLD_TO_READERS)]
    standing = {table: db.execute(select(table)).mappings().all() for table in _STANDING}
    keys = db.execute(select(api_keys)).mappings().all()
    for table in reversed(tables):
        # What has been posted since carries on from the backup's log, so the service and the next build take it in.
        db.execute(log.delete().where(log.c.id <= end_of_log(source)) if table is log and goes_back else table.delete())
    db.execute(log.update().values(identity=None))  # A retry may have come again after its first was pruned.
    copy_rows(source, db, tables)
    for table, rows in standing.items():
        for row in rows:
            replace_row(db, table, **row)
    for key in keys:  # The same number may be another key's in the backup.
        if not db.execute(api_keys.update().filter_by(digest=key["digest"]).values(revoked=key["revoked"])).rowcount:
            db.execute(api_keys.insert(), {**key, "id": (db.scalar(select(func.max(api_keys.c.id))) or 0) + 1})
