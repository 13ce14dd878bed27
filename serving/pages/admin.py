"""The admin's pages: the reader picker, and the dashboard of continuous queries."""

from bisect import bisect_left

from litestar import get
from litestar.exceptions import PermissionDeniedException

from serving.context import AnyRequest
from serving.pages import charts
from serving.pages.responses import HtmlResponse, page
from serving.pages.sessions import session_of, site_of
from suggestry.bundle.columns import IdColumn
from suggestry.data.tables import ANYONE
from suggestry.service.stream_status import watch

_SHOWN = 24


@get("/readers")
async def readers(request: AnyRequest) -> HtmlResponse:
    session, worker = await session_of(request), site_of(request).worker
    if not session.holder.is_admin:
        raise PermissionDeniedException("Only an admin can pick a reader.")
    prefix = request.query_params.get("q", "")
    found = _starting_with(prefix, worker.current().live.release.lists.ids, _SHOWN + 1)
    profiles = {user_id: worker.profile(user_id) for user_id in found[:_SHOWN]}
    return page("readers", session=session, prefix=prefix, profiles=profiles, has_more=len(found) > _SHOWN)


def _starting_with(prefix: str, sorted_ids: IdColumn, most: int) -> list[str]:
    start = bisect_left(sorted_ids, prefix.encode(), 0, len(sorted_ids))
    passed = {ANYONE, *sorted_ids.forgotten}
    nearby = map(sorted_ids.text, range(start, min(start + most + len(passed), len(sorted_ids))))
    return [user_id for user_id in nearby if user_id not in passed and user_id.startswith(prefix)][:most]


@get("/streams")
async def dashboard(request: AnyRequest) -> HtmlResponse:
    if not (session := await session_of(request)).holder.is_admin:
        raise PermissionDeniedException("Only an admin can see the dashboard.")
    return page("streams", session=session, queries=await watch(site_of(request).worker.streams), charts=charts)


HANDLERS = [readers, dashboard]
