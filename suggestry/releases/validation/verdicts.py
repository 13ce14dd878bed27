"""The results of sanity checks, and their storage."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from sqlalchemy import Connection, select

from suggestry.storage.artifacts.nodes import VALIDATED
from suggestry.storage.schema import verdicts
from suggestry.storage.state import replace_row

Measures = dict[str, Any]


class Finding(NamedTuple):
    """What a check found. It becomes a `Verdict` once it has a name."""

    passed: bool
    detail: str
    measures: Measures
    warns: bool = False

    @classmethod
    def of(cls, detail: str, measures: Measures, *, blocks: bool, warns: bool = False) -> "Finding":
        return cls(not (blocks or warns), detail, measures, warns and not blocks)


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

    @property
    def blocks(self) -> bool:
        return not (self.passed or self.warns)

    @property
    def outcome(self) -> str:
        return "passed" if self.passed else "warning" if self.warns else "not run" if self.missing else "failed"


def check_name(asset: str, check: str) -> str:
    """A check's full name: `enough_users` on the final lists, and `user_cf.enough_users` on a model's."""
    return check if asset == VALIDATED.asset else f"{asset}.{check}"


def save_verdicts(db: Connection, key: str, found: Iterable[Verdict]) -> None:
    for verdict in found:
        replace_row(db, verdicts, key=key, name=verdict.check, verdict=asdict(verdict))


def load_verdicts(db: Connection, key: str) -> dict[str, Verdict]:
    return {row.name: Verdict(**row.verdict) for row in db.execute(select(verdicts).filter_by(key=key))}
