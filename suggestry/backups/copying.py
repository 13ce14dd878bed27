"""Copy a site between two stores, of either kind."""

import logging
from collections.abc import Iterable

from sqlalchemy import Connection, Table, select

from suggestry.errors import DamagedError
from suggestry.releases.retention import needed_files
from suggestry.storage.lake import Lake
from suggestry.storage.schema import batches, imports, metadata, site

TABLES = [table for table in metadata.sorted_tables if table is not site]
"""Each after those that it refers to. A site's id belongs with its lake, so it is never copied."""
_ROWS_AT_A_TIME = 10_000

logger = logging.getLogger(__name__)


def copy_rows(source: Connection, target: Connection, tables: Iterable[Table]) -> None:
    for table in tables:
        rows = source.execute(select(table).execution_options(yield_per=_ROWS_AT_A_TIME))
        for chunk in rows.mappings().partitions():
            target.execute(table.insert(), [dict(row) for row in chunk])


def copy_files(db: Connection, source: Lake, target: Lake) -> None:
    """Those that the database refers to, each verified. Only imports are beyond computing again, and must be whole."""
    counted = select(batches.c.stored).join(imports).where(~imports.c.undone)
    imported, present = {stored["key"] for stored in db.scalars(counted)}, target.keys()
    for file in needed_files(db):
        try:
            if not (file.key in present and target.is_sound(file)):
                target.copy_from(source, file)
        except DamagedError as error:
            if file.key in imported:
                raise
            logger.warning("A file was left out. %s", error)
            target.delete([file.key])
