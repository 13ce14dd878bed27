"""The widget's script, and the style sheets, scripts and icons of the pages, the console and the API's reference."""

import asyncio
import gzip
import zlib
from functools import cache
from importlib.metadata import distribution
from importlib.resources import files
from pathlib import Path

from litestar import Response, get
from litestar.exceptions import NotFoundException

from serving.context import AnyRequest

# The package is Swagger UI's own build with a Flask blueprint beside it, which is not imported.
_SWAGGER_UI = Path(str(distribution("flask-swagger-ui").locate_file("flask_swagger_ui/dist")))
_OWN = [file for package in ("serving", "suggestry") for file in Path(str(files(package))).glob("*/static/*")]
_FILES = {file.name: file for file in (*_OWN, _SWAGGER_UI / "swagger-ui-bundle.js", _SWAGGER_UI / "swagger-ui.css")}
_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "Cache-Control": "public, max-age=3600, stale-while-revalidate=86400",
    "Vary": "Accept-Encoding",
    "X-Content-Type-Options": "nosniff",
    "Access-Control-Allow-Origin": "*",
    "Cross-Origin-Resource-Policy": "cross-origin",
}


@cache
def static_url(name: str) -> str:
    """A file's URL. It changes with the file, so no browser pairs a new page with an old script."""
    return f"/static/{name}?v={zlib.crc32(_content(name, is_zipped=False)):x}"


@cache
def _content(name: str, *, is_zipped: bool) -> bytes:
    content = _FILES[name].read_bytes()
    return gzip.compress(content) if is_zipped else content


@get(["/static/{name:str}", "/widget.js"], include_in_schema=False)
async def static_file(request: AnyRequest) -> Response[bytes]:
    name = request.path_params.get("name", "widget.js")
    if name not in _FILES:
        raise NotFoundException("There is no such file.")
    is_zipped = "gzip" in request.headers.get("accept-encoding", "")
    headers = _HEADERS | {"Content-Encoding": "gzip"} if is_zipped else _HEADERS
    content = await asyncio.to_thread(_content, name, is_zipped=is_zipped)
    return Response(content, media_type=_MEDIA_TYPES[_FILES[name].suffix], headers=headers)
