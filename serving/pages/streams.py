"""The dashboard: each continuous query's error over time."""

from litestar import get
from litestar.exceptions import PermissionDeniedException

from serving.context import AnyRequest
from serving.pages import charts
from serving.pages.responses import HtmlResponse, page
from serving.pages.sessions import session_of, site_of
from suggestry.service.stream_status import watch


@get("/streams")
async def dashboard(request: AnyRequest) -> HtmlResponse:
    if not (session := await session_of(request)).holder.is_admin:
        raise PermissionDeniedException("Only an admin can see the dashboard.")
    return page("streams", session=session, queries=await watch(site_of(request).worker.streams), charts=charts)


HANDLERS = [dashboard]
