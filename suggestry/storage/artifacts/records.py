"""Each node's record, in the state database."""

from collections.abc import Mapping

from pydantic import TypeAdapter
from sqlalchemy import Connection, bindparam, select

from suggestry.storage.artifacts.nodes import Node
from suggestry.storage.artifacts.planner import Fingerprint, Record
from suggestry.storage.schema import records

UNPLANNED = Fingerprint(code="", settings={}, inputs={})
"""The fingerprint of a record that no build makes. Pruning and erasure skip it, so it must hold no user's rows."""
_RECORD = TypeAdapter(Record)


def load_records(db: Connection, **only: str) -> dict[Node, Record]:
    rows = db.execute(select(records).filter_by(**only))
    return {Node(row.asset, row.partition): _RECORD.validate_python(row.record) for row in rows}


def save_record(db: Connection, node: Node, record: Record) -> None:
    save_records(db, {node: record})


def save_records(db: Connection, new: Mapping[Node, Record]) -> None:
    keys = [node._asdict() for node in new]
    db.execute(records.delete().filter_by(asset=bindparam("asset"), partition=bindparam("partition")), keys)
    rows = [node._asdict() | {"record": _RECORD.dump_python(record, mode="json")} for node, record in new.items()]
    db.execute(records.insert(), rows)


def delete_record(db: Connection, node: Node) -> None:
    db.execute(records.delete().filter_by(**node._asdict()))
