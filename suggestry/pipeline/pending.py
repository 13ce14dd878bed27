"""Whether a build has anything to do, and how every build ends."""

from suggestry.pipeline.build import Build
from suggestry.pipeline.holding import finish_build
from suggestry.pipeline.planner import fingerprint
from suggestry.pipeline.pruning import prune
from suggestry.releases.announcing import announce
from suggestry.releases.gate import Standing, standing, verdict_key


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
    """Prune, and tell the team where the candidate stands if they have not heard yet."""
    prune(build)
    with build.home.state.write() as db:
        current = standing(db, build.home.settings)
        finish_build(db, current.status)
    announce(build.home, current)
    return current
