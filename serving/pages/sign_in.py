"""Signing in with a link or a key, and signing out."""

import re

from litestar import get, post
from litestar.exceptions import PermissionDeniedException
from litestar.params import FromPath

from serving.context import AnyRequest
from serving.pages.front_door import CONSOLE, PORTAL, RULES
from serving.pages.responses import HtmlResponse, page, redirect
from serving.pages.sessions import COOKIE, EditorPass, check_csrf_token, form_of, site_of
from suggestry.delivery.portal.links import ADMIN_SECONDS
from suggestry.delivery.portal.tokens import Pass
from suggestry.storage.keys import Scope, digest, scopes_by_digest

_STAFF_PAGE = re.compile(r"/(console|readers|streams)([/?][!-~]*)?")
"""Where a sign-in may go on to, which is never another site."""


@get("/sign-in")
async def sign_in_form() -> HtmlResponse:
    return page("sign_in", mistake=None, wanted="")


@get("/sign-in/{token:str}")
async def sign_in_with_link(request: AnyRequest, token: FromPath[str]) -> HtmlResponse:
    """The token moves to a cookie, out of the address that a reader might copy."""
    holder = await site_of(request).claim(Pass, token)
    if request.query_params.get("from") == "email":  # A mail scanner stops here, and so is served no list.
        return page("entering", token=token)
    wanted = request.query_params.get("to")
    start = CONSOLE if holder.is_admin else PORTAL
    return await _signed_in(request, token, f"/{wanted}" if wanted in ("newsfeed", "readers", "streams") else start)


@post("/sign-in/{token:str}")
async def sign_in_from_mail(request: AnyRequest, token: FromPath[str]) -> HtmlResponse:
    await site_of(request).claim(Pass, token)
    return await _signed_in(request, token, PORTAL)


@post("/sign-in")
async def sign_in_with_key(request: AnyRequest) -> HtmlResponse:
    if request.headers.get("sec-fetch-site", "same-origin") != "same-origin":
        raise PermissionDeniedException("Sign in from this site's own form.")
    site, form = site_of(request), await form_of(request)
    key, wanted = digest(form.get("key", "").strip()), form.get("wanted", "")
    scope = (await site.worker.read(scopes_by_digest)).get(key)
    if not (scope and scope.includes(Scope.EDITOR)):
        return page("sign_in", 403, mistake="That is not the key of an admin or an editor.", wanted=wanted)
    holder: Pass | EditorPass
    if scope is Scope.ADMIN:
        holder, path = Pass(None, key), wanted if _STAFF_PAGE.fullmatch(wanted) else CONSOLE
    else:
        holder, path = EditorPass(key), wanted if _STAFF_PAGE.fullmatch(wanted) and wanted.startswith(RULES) else RULES
    return await _signed_in(request, (await site.links()).signer.sign(holder, ADMIN_SECONDS), path)


@post("/sign-out")
async def sign_out(request: AnyRequest) -> HtmlResponse:
    await check_csrf_token(request, (await form_of(request)).get("csrf_token", ""))
    response = redirect("/sign-in")
    response.delete_cookie(COOKIE)
    return response


async def _signed_in(request: AnyRequest, token: str, path: str) -> HtmlResponse:
    links, response = await site_of(request).links(), redirect(path)
    secure = request.url.scheme == "https" or links.settings.base_url.startswith("https:")
    seconds = int(max(links.seconds, ADMIN_SECONDS))
    response.set_cookie(COOKIE, token, max_age=seconds, secure=secure, httponly=True, samesite="lax")
    return response


HANDLERS = [sign_in_form, sign_in_with_link, sign_in_from_mail, sign_in_with_key, sign_out]
