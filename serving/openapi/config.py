"""The routes under `/schema`: the document for programs, and the reference for browsers."""

from importlib.metadata import version
from importlib.resources import files
from typing import Any

import msgspec
from litestar import Router
from litestar.handlers import HTTPRouteHandler
from litestar.openapi import OpenAPIConfig
from litestar.openapi.plugins import JsonRenderPlugin
from litestar.openapi.spec import Components, SecurityScheme

from serving.context import AnyRequest
from serving.openapi.document import completed
from serving.pages.responses import HtmlResponse, html

_PATH = "/schema"
_KEY = SecurityScheme(type="http", scheme="bearer", description="`suggestry keys create --scope SCOPE` prints one.")


class _Document(JsonRenderPlugin):
    _rendered: bytes | None = None

    def render(self, request: AnyRequest, openapi_schema: dict[str, Any]) -> bytes:
        if self._rendered is None:
            document = completed(msgspec.json.decode(super().render(request, openapi_schema)))
            self._rendered = msgspec.json.format(msgspec.json.encode(document))
        return self._rendered


async def _reference_for_browsers(request: AnyRequest) -> HtmlResponse | None:
    """The page with Swagger UI, in place of the document, for whoever prefers HTML."""
    prefers_html = request.accept.best_match(["application/json", "text/html"]) == "text/html"
    if not (prefers_html and request.scope["path"].rstrip("/") == _PATH):
        return None
    page = html((files("serving.openapi") / "reference.html").read_text("utf-8"))
    page.set_header("Vary", "Accept")
    return page


def _operation_id(handler: HTTPRouteHandler, method: str, _path: object) -> str:
    """A generated client's name for a route: its handler's, after the method if the handler takes several."""
    return f"{method.lower()}_{handler.handler_name}" if len(handler.http_methods) > 1 else handler.handler_name


def openapi_config() -> OpenAPIConfig:
    return OpenAPIConfig(
        title="Suggestry",
        version=version("suggestry"),
        description=(files("serving.openapi") / "introduction.md").read_text("utf-8"),
        components=Components(security_schemes={"key": _KEY}),
        use_handler_docstrings=True,
        operation_id_creator=_operation_id,
        render_plugins=[_Document(path=["/", "/openapi.json"])],
        openapi_router=Router(
            _PATH,
            route_handlers=[],
            before_request=_reference_for_browsers,
            response_headers={"Vary": "Accept"},
            include_in_schema=False,
        ),
    )
