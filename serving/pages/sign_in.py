"""The root address, signing in with a link or a key, and signing out."""

import re
import secrets

from litestar import get, post
from litestar.exceptions import PermissionDeniedException
from litestar.params import FromPath

from serving.context import AnyRequest, links_of, worker_of
from serving.pages.responses import HtmlResponse, page, redirect, wants_page
from serving.pages.sessions import (
    COOKIE,
    SignIn,
    check_csrf_token,
    claim_of,
    form_of,
    session_if_any,
    sign_in_if_any,
    staff_if_any,
)
from suggestry.delivery.portal.links import ADMIN_SECONDS
from suggestry.delivery.portal.tokens import Pass
from suggestry.storage.keys import Scope, digest, scopes_by_digest

CONSOLE, RULES, PORTAL = "/console", "/console/rules", "/portal"
_STAFF_PAGE = re.compile(r"/(console|readers|streams)([/?][!-~]*)?")
"""Where a sign-in may go on to, which is never another site."""


@get("/")
async def front_door(request: AnyRequest) -> HtmlResponse:
    """Send each kind of visitor to their first page."""
    if staff := await staff_if_any(request):
        return redirect(CONSOLE if staff.is_admin else RULES)
    if await session_if_any(request):
        return redirect(PORTAL)
    return redirect("/sign-in" if wants_page(request) else "/schema")


@get("/sign-in")
async def sign_in_form() -> HtmlResponse:
    return page("sign_in", mistake=None, wanted="")


@get("/sign-in/{token:str}")
async def sign_in_with_link(request: AnyRequest, token: FromPath[str]) -> HtmlResponse:
    """It redirects, so that the token leaves the address bar, from which a reader might copy it."""
    holder = await claim_of(request, Pass, token)
    if request.query_params.get("from") == "email":  # A mail scanner stops here, and so is served no list.
        return page("entering", token=token)
    wanted = request.query_params.get("to")
    start = CONSOLE if holder.is_admin else PORTAL
    return await _signed_in(request, holder, f"/{wanted}" if wanted in ("newsfeed", "readers", "streams") else start)


@post("/sign-in/{token:str}")
async def sign_in_from_mail(request: AnyRequest, token: FromPath[str]) -> HtmlResponse:
    return await _signed_in(request, await claim_of(request, Pass, token), PORTAL)


@post("/sign-in")
async def sign_in_with_key(request: AnyRequest) -> HtmlResponse:
    if request.headers.get("sec-fetch-site", "same-origin") != "same-origin":
        raise PermissionDeniedException("Sign in from this site's own form.")
    form = await form_of(request)
    key, wanted = digest(form.get("key", "").strip()), form.get("wanted", "")
    scope = (await worker_of(request).read(scopes_by_digest)).get(key)
    if not (scope and scope.includes(Scope.EDITOR)):
        return page("sign_in", 403, mistake="That is not the key of an admin or an editor.", wanted=wanted)
    is_editor = scope is not Scope.ADMIN
    may_go_on = _STAFF_PAGE.fullmatch(wanted) and (not is_editor or wanted.startswith(RULES))
    path = wanted if may_go_on else RULES if is_editor else CONSOLE
    return await _signed_in(request, Pass(None, key), path, is_editor=is_editor)


@post("/sign-out")
async def sign_out(request: AnyRequest) -> HtmlResponse:
    worker, response = worker_of(request), redirect("/sign-in")
    if sign_in := await sign_in_if_any(request):
        check_csrf_token(sign_in.id, (await form_of(request)).get("csrf_token", ""))
        await worker.write(lambda db: sign_in.end(db, worker.clock()))
        response.delete_cookie(COOKIE)
    return response


async def _signed_in(request: AnyRequest, holder: Pass, path: str, *, is_editor: bool = False) -> HtmlResponse:
    response, earlier = redirect(path), await sign_in_if_any(request)
    links = await links_of(request)
    seconds = int(ADMIN_SECONDS if holder.is_admin else links.seconds)
    # Signing in again renews the session, so that the forms in other tabs still work.
    session_id = earlier.id if earlier and earlier.holder == holder else secrets.token_urlsafe(16)
    expires = int(worker_of(request).clock()) + seconds
    sign_in = SignIn(session_id, expires, holder.user_id, holder.key_digest, holder.revocations, is_editor)
    secure = request.url.scheme == "https" or links.settings.base_url.startswith("https:")
    token = links.signer.sign(sign_in, seconds)
    response.set_cookie(COOKIE, token, max_age=seconds, secure=secure, httponly=True, samesite="lax")
    return response


HANDLERS = [front_door, sign_in_form, sign_in_with_link, sign_in_from_mail, sign_in_with_key, sign_out]
