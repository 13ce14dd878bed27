"""Whether a build has anything to do, and how every build ends."""

import logging

from suggestry.analytics.totals import has_expired_days, keep_totals
from suggestry.errors import DamagedError
from suggestry.home import Home
from suggestry.pipeline.build import Build
from suggestry.pipeline.holding import finish_build
from suggestry.pipeline.planner import fingerprint
from suggestry.pipeline.pruning import prune
from suggestry.releases.announcing import announce
from suggestry.releases.gate import Standing, standing, verdict_key

logger = logging.getLogger(__name__)


def pending_work(build: Build) -> list[object]:
    """Empty if there is nothing to compute or to check. Otherwise, something that differs whenever the work does."""
    if ready := [due.node for due in build.plan() if due.ready]:
        return [(node, fingerprint(build.tasks[node], build.records)) for node in ready]
    settings = build.home.settings
    with build.home.state.read() as db:
        current = standing(db, settings)
    unchecked = sorted({verdict.asset for verdict in current.verdicts if verdict.missing})
    return [verdict_key(asset, [current.candidate], current.live, settings) for asset in unchecked]


def conclude(build: Build) -> Standing:
    """Keep the daily totals, prune, and tell the team where the candidate stands if they have not heard yet."""
    _count_expired_days(build.home)
    prune(build)
    with build.home.state.write() as db:
        current = standing(db, build.home.settings)
        finish_build(db, current.status)
    announce(build.home, current)
    return current


def _count_expired_days(home: Home) -> None:
    try:
        if has_expired_days(home):
            keep_totals(home)
    except DamagedError as error:  # The traces can wait, and the build does not need the totals.
        logger.warning("The click-through totals were not kept. %s", error)
