"""What `--replace` would take away."""

from dataclasses import dataclass

import polars as pl

from suggestry.data.merge import merge_batches
from suggestry.data.tables import Table
from suggestry.errors import SuggestryError
from suggestry.home import Home
from suggestry.ingest.ledger import Batches, batches_by_partition


@dataclass(frozen=True)
class Replacement:
    partition: str
    before: int
    after: int


def replacements(home: Home, table: Table, new: dict[str, list[pl.DataFrame]], *, force: bool) -> list[Replacement]:
    with home.state.read() as db:
        old = batches_by_partition(db, table.name)
    changes = []
    for partition, batches in new.items():
        found = old.get(partition, Batches())
        before = merge_batches(table, [home.lake.read(batch) for batch in found.current if batch not in found.posted])
        changes.append(Replacement(partition or table.name, before.height, merge_batches(table, batches).height))
    halved = [change for change in changes if change.after * 2 <= change.before]
    if halved and not force:
        listed = "".join(f"\n  {each.partition}: {each.before:,} rows before, {each.after:,} after" for each in halved)
        raise SuggestryError(
            f"Nothing was imported, because --replace would take away half of the rows or more:{listed}\n"
            "If that is right, pass --force. To add rows instead, leave out --replace."
        )
    return changes
