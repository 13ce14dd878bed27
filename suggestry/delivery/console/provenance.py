"""Where a served list came from: its trace, and the checks, approval and inputs of its release."""

import asyncio
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection

from suggestry.bundle.manifests import load_manifests
from suggestry.delivery.periodic import POLL_SECONDS
from suggestry.delivery.worker import Worker
from suggestry.releases.history import History
from suggestry.storage.artifacts.results import Result
from suggestry.storage.eventlog.traces import Trace, decode_served, id_of, load_trace, time_of, token_of


@dataclass(frozen=True)
class Provenance:
    id: str
    approved_by: str
    why: str
    published_at: datetime
    checks: list[dict[str, Any]]
    dagster_run: str | None
    log_offset: int | None
    inputs: dict[str, str] | None
    """The content hash of each filtered partition. It, the run and the offset are None once the release is pruned."""


@dataclass(frozen=True)
class Traced:
    trace_token: str
    at: datetime
    user_id: str | None
    client: str | None
    device: str | None
    route: str
    fallback: bool
    served: list[dict[str, Any]]
    release: Provenance
    variant: str | None


async def look_up(worker: Worker, token: str) -> Traced | None:
    """The list with this trace token. A fresh one may still be queued in any worker, so it is waited for briefly."""
    if not (trace_id := id_of(token)):
        return None

    def read(db: Connection) -> Traced | None:
        return described(db, [trace])[0] if (trace := load_trace(db, trace_id)) else None

    for _ in range(8):
        if (found := await worker.read(read)) or abs(worker.clock() - time_of(trace_id)) > 3:
            break
        await asyncio.sleep(POLL_SECONDS)
    return found


def described(db: Connection, traces: Iterable[Trace]) -> list[Traced]:
    history, manifests = History.load(db), load_manifests(db)
    return [_traced(each, history, manifests) for each in traces]


def _traced(row: Trace, history: History, manifests: Mapping[str, Result]) -> Traced:
    at = datetime.fromtimestamp(time_of(row.id), UTC)
    publications = [each for each in history.switches if each.release == row.release and not each.withdraws]
    published = next((each for each in publications if each.at.replace(microsecond=0) <= at), publications[-1])
    facts = manifest.facts if (manifest := manifests.get(row.release)) else {}
    checks = [
        {"name": each.name, "passed": each.passed, "warns": each.warns, "detail": each.detail}
        for each in published.verdicts
    ]
    made = (facts.get(name) for name in ("run", "log_offset", "inputs"))
    release = Provenance(row.release, published.who, published.why, published.at, checks, *made)
    served = enumerate(decode_served(row.served), row.first_rank)
    entries = [
        {"rank": rank, "item_id": each.id, "source": each.source, "reason": each.reason, "rule": each.rule}
        for rank, each in served
    ]
    return Traced(
        token_of(row.id),
        at,
        row.user_id,
        row.client,
        row.device,
        row.route,
        row.fallback,
        entries,
        release,
        row.variant,
    )
