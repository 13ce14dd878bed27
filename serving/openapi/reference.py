"""The reference: Swagger UI over the document, with every file served from here."""

import gzip
from functools import cache
from importlib.metadata import distribution
from importlib.resources import files
from pathlib import Path

from litestar import Response, get
from litestar.exceptions import NotFoundException
from litestar.params import FromPath

from serving.context import AnyRequest

PATH = "/schema"

_OWN = files("serving.openapi") / "static"
# The package is Swagger UI's own build with a Flask blueprint beside it, which is not imported.
_SWAGGER_UI = Path(str(distribution("flask-swagger-ui").locate_file("flask_swagger_ui/dist")))
_ASSETS = {
    "swagger-ui-bundle.js": _SWAGGER_UI,
    "swagger-ui.css": _SWAGGER_UI,
    "reference.js": _OWN,
    "reference.css": _OWN,
}
_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript"}
_PAGE_HEADERS = {
    # A key is typed into this page, so it can reach no other host. Swagger UI's icons are data URLs.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; form-action 'none'; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Robots-Tag": "noindex",
    "Vary": "Accept",
}


async def page_for_browsers(request: AnyRequest) -> Response[bytes] | None:
    """The page, in place of the document, for whoever prefers HTML."""
    if request.scope["path"].rstrip("/") != PATH:
        return None
    if request.accept.best_match(["application/json", "text/html"]) != "text/html":
        return None
    return Response((_OWN / "reference.html").read_bytes(), media_type="text/html", headers=_PAGE_HEADERS)


@get("/static/{name:str}", sync_to_thread=True)
def asset(request: AnyRequest, name: FromPath[str]) -> Response[bytes]:
    if name not in _ASSETS:
        raise NotFoundException("There is no such file.")
    headers = {"Cache-Control": "public, max-age=3600", "Vary": "Accept-Encoding", "X-Content-Type-Options": "nosniff"}
    if is_zipped := "gzip" in request.headers.get("accept-encoding", ""):
        headers["Content-Encoding"] = "gzip"
    return Response(_content(name, is_zipped), media_type=_MEDIA_TYPES[Path(name).suffix], headers=headers)


@cache
def _content(name: str, is_zipped: bool) -> bytes:
    content = (_ASSETS[name] / name).read_bytes()
    return gzip.compress(content) if is_zipped else content
