"""Who may open which page of the console. A page is for admins alone unless its handler has `opt=FOR_EDITORS`."""

from typing import Any, cast

from litestar.connection import ASGIConnection
from litestar.exceptions import NotAuthorizedException, PermissionDeniedException
from litestar.handlers import BaseRouteHandler

from serving.context import AnyRequest
from serving.pages.sessions import Staff, check_csrf_token, form_of, session_if_any, staff_if_any

FOR_EDITORS = {"for_editors": True}


async def guard(connection: ASGIConnection[Any, Any, Any, Any], handler: BaseRouteHandler) -> None:
    """Admit those whom a page is for, and refuse any post without their CSRF token, so that no handler has to."""
    request = cast(AnyRequest, connection)
    if not (staff := await staff_if_any(request)):
        if await session_if_any(request):
            raise PermissionDeniedException("The console is for the site's admins and editors.")
        raise NotAuthorizedException
    request.state.staff = staff
    if not (staff.is_admin or handler.opt.get("for_editors")):
        raise PermissionDeniedException("This page is for admins. Your key opens the rules.")
    if request.method not in ("GET", "HEAD", "OPTIONS"):
        check_csrf_token(staff.csrf_token, (await form_of(request)).get("csrf_token", ""))


def staff_of(request: AnyRequest) -> Staff:
    """Whom the guard has admitted."""
    staff: Staff = request.state.staff
    return staff
