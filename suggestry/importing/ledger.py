"""The record of imports. Batches are only ever added: replacing and undoing change which of them count."""

from collections import defaultdict
from dataclasses import asdict, dataclass, field
from datetime import datetime

from sqlalchemy import Connection, select

from suggestry.errors import SuggestryError
from suggestry.storage.lake import Stored
from suggestry.storage.schema import batches, imports


@dataclass(frozen=True)
class Import:
    id: int
    table: str
    files: list[str]
    rows: int
    replaces: bool
    undone: bool
    at: datetime


@dataclass
class Batches:
    """One partition's batches, oldest first."""

    replaced: list[Stored] = field(default_factory=list)
    current: list[Stored] = field(default_factory=list)


def record_import(
    db: Connection, table: str, files: list[str], stored: list[tuple[str, Stored]], *, replaces: bool
) -> int:
    entry = {"table": table, "files": files, "rows": sum(batch.rows for _, batch in stored), "replaces": replaces}
    number: int = db.execute(imports.insert().returning(imports.c.id), entry).scalar_one()
    rows = [{"import_id": number, "partition": partition, "stored": asdict(batch)} for partition, batch in stored]
    db.execute(batches.insert(), rows)
    return number


def list_imports(db: Connection) -> list[Import]:
    return [Import(**row) for row in db.execute(select(imports).order_by(imports.c.id)).mappings()]


def set_undone(db: Connection, number: int, *, undone: bool) -> None:
    if not db.execute(imports.update().filter_by(id=number).values(undone=undone)).rowcount:
        raise SuggestryError(f"There is no import {number}. `suggestry imports` lists them.")


def batches_by_partition(db: Connection, table: str) -> dict[str, Batches]:
    query = select(batches, imports.c.replaces).join(imports).where(imports.c.table == table, ~imports.c.undone)
    partitions: dict[str, Batches] = defaultdict(Batches)
    last_import: dict[str, int] = {}
    for row in db.execute(query.order_by(batches.c.id)):
        found, batch = partitions[row.partition], Stored(**row.stored)
        if row.replaces and last_import.get(row.partition) != row.import_id:
            found.replaced, found.current = found.replaced + found.current, []
        last_import[row.partition] = row.import_id
        # The later of two equal batches overrides all of the earlier, so a repeated import changes no fingerprint.
        found.current = [*(other for other in found.current if other.hash != batch.hash), batch]
    return dict(sorted(partitions.items()))
