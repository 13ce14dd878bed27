"""Signing in with a link or an admin key, and signing out."""

from litestar import get, post
from litestar.exceptions import PermissionDeniedException
from litestar.params import FromPath

from serving.context import AnyRequest
from serving.pages.responses import HtmlResponse, page, redirect
from serving.pages.sessions import COOKIE, form_of, session_of_post, site_of
from suggestry.clients.links import ADMIN_SECONDS
from suggestry.clients.tokens import Pass
from suggestry.keys import Scope, digest, scopes_by_digest


@get("/sign-in")
async def sign_in_form() -> HtmlResponse:
    return page("sign_in", mistake=None)


@get("/sign-in/{token:str}")
async def sign_in_with_link(request: AnyRequest, token: FromPath[str]) -> HtmlResponse:
    """The token moves to a cookie, out of the address that a reader might copy."""
    await site_of(request).claim(Pass, token)
    if request.query_params.get("from") == "email":  # A mail scanner stops here, and so is served no list.
        return page("entering", token=token)
    wanted = request.query_params.get("to")
    return await _signed_in(request, token, f"/{wanted}" if wanted in ("newsfeed", "streams") else "/portal")


@post("/sign-in/{token:str}")
async def sign_in_from_mail(request: AnyRequest, token: FromPath[str]) -> HtmlResponse:
    await site_of(request).claim(Pass, token)
    return await _signed_in(request, token, "/portal")


@post("/sign-in")
async def sign_in_with_key(request: AnyRequest) -> HtmlResponse:
    if request.headers.get("sec-fetch-site", "same-origin") != "same-origin":
        raise PermissionDeniedException("Sign in from this site's own form.")
    site, key = site_of(request), (await form_of(request)).get("key", "").strip()
    if (await site.worker.read(scopes_by_digest)).get(digest(key)) is not Scope.ADMIN:
        return page("sign_in", 403, mistake="That is not an admin key.")
    token = (await site.links()).signer.sign(Pass(None, digest(key)), ADMIN_SECONDS)
    return await _signed_in(request, token, "/readers")


@post("/sign-out")
async def sign_out(request: AnyRequest) -> HtmlResponse:
    await session_of_post(request, (await form_of(request)).get("csrf_token", ""))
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
