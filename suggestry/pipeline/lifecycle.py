"""How a build begins and ends, and the place in the log that it is pinned to."""

import logging

from sqlalchemy import Connection, func, select

from suggestry.analytics.counting import adopt_event_names
from suggestry.analytics.totals import has_expired_days, keep_totals
from suggestry.bundle.manifests import candidate_id
from suggestry.core.errors import DamagedError
from suggestry.ingest.files.inbox import empty_inbox
from suggestry.ingest.firehose.importing import take_deliveries
from suggestry.ingest.ledger import hidden_by_waiting_imports
from suggestry.ingest.posts.imports import take_in
from suggestry.pipeline.build import Build
from suggestry.pipeline.notices import announce
from suggestry.pipeline.pruning import prune
from suggestry.privacy.scrubbing import finish_erasures
from suggestry.releases.gate import GateState, Status, current_candidate, gate_state, verdict_key
from suggestry.releases.history import History
from suggestry.site.home import Home
from suggestry.storage.artifacts.planner import fingerprint
from suggestry.storage.eventlog.log import count_posts, end_of_log, pinned_offset
from suggestry.storage.lake import Stored
from suggestry.storage.schema import builds, manifests

logger = logging.getLogger(__name__)


def begin_build(home: Home, *, latest: bool = False) -> None:
    """Pin the build to the end of the log or, if the last one needs a fix, to where that one was pinned.

    Otherwise live traffic would turn every fix into a full rerun. `latest` overrides that, and imports the inbox too.
    """
    with home.lock():
        if latest:
            empty_inbox(home)
        with home.state.read() as db:
            pinned, end, held = pinned_offset(db), end_of_log(db), not latest and awaits_a_fix(db, home)
        # This follows the read of the log's end, so that every erasure up to there is gone from the build's data.
        finish_erasures(home)
        if not held:
            take_deliveries(home)
        _discard_damaged_parts(home)
        take_in(home, pinned, pinned if held else end)


def _discard_damaged_parts(home: Home) -> None:
    """Delete the candidate's damaged parts, so that the planner computes it again.

    Reading every part would be most of an idle run, so only those modified since the build are read. Publishing finds
    any other damage, and fails with the candidate still approved. For an approved candidate, all parts are read.
    """
    with home.state.read() as db:
        if not (candidate := current_candidate(db)):
            return
        built_at = db.scalar(select(manifests.c.at).filter_by(id=candidate_id(candidate)))
        is_trusted = built_at and gate_state(db, home.settings).status is not Status.APPROVED

    def is_untouched(part: Stored) -> bool:
        return bool(is_trusted and (modified := home.lake.objects.modified_at(part.key)) and modified <= built_at)

    parts = candidate.parts.values()
    home.lake.delete([part.key for part in parts if not (is_untouched(part) or home.lake.is_sound(part))])


def finish_build(db: Connection, outcome: Status) -> None:
    last = db.execute(select(func.max(builds.c.id))).scalar()
    db.execute(builds.delete().where(builds.c.id != last))
    db.execute(builds.update().values(outcome=outcome))


def awaits_a_fix(db: Connection, home: Home) -> bool:
    """Whether the last build failed, or its candidate is blocked or rejected."""
    last = db.execute(select(builds.c.outcome).order_by(builds.c.id.desc()).limit(1)).first()
    if not (last and current_candidate(db)):  # The fix for a first build may be the very events posted since.
        return False
    current, history = gate_state(db, home.settings), History.load(db)
    rejected = current.status is Status.REJECTED and not history.withdrawal(current.candidate)
    return (
        last.outcome is None
        or rejected
        or (last.outcome == Status.BLOCKED and not history.publication(current.candidate))
    )


def left_in_log(home: Home) -> str | None:
    """A message about the posts that no build has taken in, if there are any."""
    with home.state.read() as db:
        posts, held = count_posts(db, after=pinned_offset(db)), awaits_a_fix(db, home)
    which = "They wait until the fix is made, or for `run --latest`." if held else "The next `run` takes them in."
    return f"Changes from the widget, polls and the API since the last build: {posts:,}. {which}" if posts else None


def pending_work(build: Build) -> list[object]:
    """What there is to compute or to check, as values that change whenever that work does."""
    if ready := [due.node for due in build.plan() if due.ready]:
        return [(node, fingerprint(build.tasks[node], build.records)) for node in ready]
    settings = build.home.settings
    with build.home.state.read() as db:
        current = gate_state(db, settings)
    unchecked = sorted({verdict.asset for verdict in current.verdicts if verdict.missing})
    return [verdict_key(asset, [current.candidate], current.live, settings) for asset in unchecked]


def urgent_work(home: Home) -> list[object]:
    """The pending work that should not wait for the daily build: all but what routine arrivals alone would cause.

    Arrivals do not wait if there is no candidate yet, or if they hide an item, which would keep the candidate from
    being approved.
    """
    with home.state.read() as db:
        status = gate_state(db, home.settings).status if current_candidate(db) else None
        is_under_review = status not in (None, Status.PUBLISHED, Status.REJECTED)
        with_waiting = status is None or (is_under_review and bool(hidden_by_waiting_imports(db, home.lake)))
    build = Build(home, with_waiting=with_waiting)
    return pending_work(build) if build.has_data else []


def conclude(build: Build) -> GateState:
    """Keep the daily totals, prune, and tell the team where the candidate stands if they have not heard yet."""
    _update_totals(build.home)
    prune(build)
    with build.home.state.write() as db:
        current = gate_state(db, build.home.settings)
        finish_build(db, current.status)
    announce(build.home)
    return current


def _update_totals(home: Home) -> None:
    adopt_event_names(home)
    try:
        if has_expired_days(home):
            keep_totals(home)
    except DamagedError as error:  # The build does not need the totals, and a later one can count the traces.
        logger.warning("The click-through totals were not kept. %s", error)
