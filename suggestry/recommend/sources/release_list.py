"""The lists that the build made: each user's, and the one for anyone."""

from collections.abc import Iterator

from suggestry.data.tables import ANYONE
from suggestry.live.state import LiveState
from suggestry.recommend.candidates import Candidates
from suggestry.recommend.request import Request
from suggestry.recommend.sources.charts import in_discipline_first, stored


async def readers_own(request: Request) -> Candidates:
    return stored(request.live.release.lists.get(request.query.user_id or ANYONE))


def for_anyone(request: Request) -> Iterator[Candidates]:
    """Or for anyone in the reader's discipline, if they have one."""
    return _general(request.live, request.activity.profile.get("discipline", request.reader.discipline))


def for_visitor(request: Request) -> Iterator[Candidates]:
    return _general(request.live, None)


def _general(live: LiveState, discipline: str | None) -> Iterator[Candidates]:
    if not discipline:
        yield stored(live.release.lists.get(ANYONE))
    yield from in_discipline_first(live, discipline)
