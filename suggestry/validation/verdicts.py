"""The results of sanity checks, and their storage."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any

from sqlalchemy import Connection, select

from suggestry.artifacts.nodes import VALIDATED
from suggestry.storage.schema import verdicts
from suggestry.storage.state import replace_row

Measures = dict[str, Any]


@dataclass(frozen=True)
class Verdict:
    asset: str
    check: str
    passed: bool
    detail: str
    waivable: bool = False
    measures: Measures = field(default_factory=dict)
    """What the next candidate is compared with, if this one goes live."""
    missing: bool = False
    """The check has not been run, which counts as not passed."""
    warns: bool = False
    """It has not passed, but does not block."""

    @property
    def name(self) -> str:
        return check_name(self.asset, self.check)


def check_name(asset: str, check: str) -> str:
    """A check's full name: `enough_users` on the final lists, and `user_cf.enough_users` on a model's."""
    return check if asset == VALIDATED.asset else f"{asset}.{check}"


def save_verdicts(db: Connection, key: str, found: Iterable[Verdict]) -> None:
    for verdict in found:
        replace_row(db, verdicts, key=key, name=verdict.check, verdict=asdict(verdict))


def load_verdicts(db: Connection, key: str) -> dict[str, Verdict]:
    return {row.name: Verdict(**row.verdict) for row in db.execute(select(verdicts).filter_by(key=key))}
