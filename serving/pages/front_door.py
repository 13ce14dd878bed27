"""The root address, which sends each kind of visitor to their first page."""

from litestar import get

from serving.context import AnyRequest
from serving.pages.responses import HtmlResponse, redirect, wants_page
from serving.pages.sessions import session_if_any, staff_if_any

CONSOLE, RULES, PORTAL = "/console", "/console/rules", "/portal"


@get("/")
async def front_door(request: AnyRequest) -> HtmlResponse:
    if staff := await staff_if_any(request):
        return redirect(CONSOLE if staff.is_admin else RULES)
    if await session_if_any(request):
        return redirect(PORTAL)
    return redirect("/sign-in" if wants_page(request) else "/schema")


HANDLERS = [front_door]
