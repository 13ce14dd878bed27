"""After a build that needs a fix, the next one is held at the same place in the log."""

from sqlalchemy import Connection, func, select

from suggestry.home import Home
from suggestry.online.log import count_posts
from suggestry.pipeline.pinning import pinned_offset
from suggestry.releases.gate import Status, current_candidate, standing
from suggestry.releases.history import History
from suggestry.storage.schema import builds


def finish_build(db: Connection, outcome: Status) -> None:
    last = db.execute(select(func.max(builds.c.id))).scalar()
    db.execute(builds.delete().where(builds.c.id != last))
    db.execute(builds.update().values(outcome=outcome))


def awaits_a_fix(db: Connection, home: Home) -> bool:
    """Whether the last build failed, or its candidate is blocked or rejected."""
    last = db.execute(select(builds.c.outcome).order_by(builds.c.id.desc()).limit(1)).first()
    if not (last and current_candidate(db)):  # The fix for a first build may be the very events posted since.
        return False
    current, history = standing(db, home.settings), History.load(db)
    rejected = current.status is Status.REJECTED and not history.withdrawal(current.candidate)
    return (
        last.outcome is None
        or rejected
        or (last.outcome == Status.BLOCKED and not history.publication(current.candidate))
    )


def left_in_log(home: Home) -> str | None:
    """What to tell someone about the posts that no build has taken in."""
    with home.state.read() as db:
        posts, held = count_posts(db, after=pinned_offset(db)), awaits_a_fix(db, home)
    which = "They wait until the fix is made, or for `run --latest`." if held else "The next `run` takes them in."
    return f"Changes posted to the API since the last build: {posts:,}. {which}" if posts else None
