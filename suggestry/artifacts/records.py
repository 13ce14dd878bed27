"""Each node's record, in the state database."""

from pydantic import TypeAdapter
from sqlalchemy import Connection, select

from suggestry.artifacts.nodes import Node
from suggestry.artifacts.planner import Fingerprint, Record
from suggestry.storage.schema import records
from suggestry.storage.state import replace_row

UNPLANNED = Fingerprint(code="", settings={}, inputs={})
"""The fingerprint of what no build makes. That must hold no user's rows: pruning and erasure leave it be."""
_RECORD = TypeAdapter(Record)


def load_records(db: Connection, **only: str) -> dict[Node, Record]:
    rows = db.execute(select(records).filter_by(**only))
    return {Node(row.asset, row.partition): _RECORD.validate_python(row.record) for row in rows}


def save_record(db: Connection, node: Node, record: Record) -> None:
    replace_row(db, records, **node._asdict(), record=_RECORD.dump_python(record, mode="json"))


def delete_record(db: Connection, node: Node) -> None:
    db.execute(records.delete().filter_by(**node._asdict()))
