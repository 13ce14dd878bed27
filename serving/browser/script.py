"""The widget's script."""

import gzip
from importlib.resources import files

from litestar import Response, get

from serving.context import AnyRequest

_SCRIPT = (files("serving.browser") / "widget.js").read_bytes()
_COMPRESSED = gzip.compress(_SCRIPT)
_HEADERS = {
    "Cache-Control": "public, max-age=3600, stale-while-revalidate=86400",
    "Vary": "Accept-Encoding",
    "X-Content-Type-Options": "nosniff",
    "Access-Control-Allow-Origin": "*",
    "Cross-Origin-Resource-Policy": "cross-origin",
}


@get("/widget.js", include_in_schema=False)
async def widget(request: AnyRequest) -> Response[bytes]:
    if "gzip" in request.headers.get("accept-encoding", ""):
        return Response(_COMPRESSED, media_type="text/javascript", headers=_HEADERS | {"Content-Encoding": "gzip"})
    return Response(_SCRIPT, media_type="text/javascript", headers=_HEADERS)


HANDLERS = [widget]
