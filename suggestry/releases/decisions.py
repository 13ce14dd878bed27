"""Approvals and rejections: who, when and why."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, select

from suggestry.storage.schema import decisions


@dataclass(frozen=True)
class Decision:
    id: int
    candidate: str
    approved: bool
    compared_with: str | None
    """The release that was live."""
    waived: list[str]
    who: str
    why: str
    at: datetime


def record_decision(
    db: Connection,
    candidate: str,
    *,
    approved: bool,
    compared_with: str | None,
    who: str,
    why: str,
    waived: Sequence[str] = (),
) -> Decision:
    row = {"candidate": candidate, "approved": approved, "compared_with": compared_with, "waived": list(waived)}
    return Decision(
        **db.execute(decisions.insert().returning(decisions), row | {"who": who, "why": why}).mappings().one()
    )


def list_decisions(db: Connection, **only: str) -> list[Decision]:
    """Newest first."""
    rows = db.execute(select(decisions).filter_by(**only).order_by(decisions.c.id.desc())).mappings()
    return [Decision(**row) for row in rows]
