"""A draft is the address of its preview, so it outlasts the Back button and an expired sign-in.

A handler that takes a posted draft names the page of its preview, with `opt={"preview": PATH}`.
"""

from typing import Any, cast
from urllib.parse import urlencode

from litestar.connection import ASGIConnection
from litestar.handlers import BaseRouteHandler

from serving.context import AnyRequest
from serving.pages.responses import HtmlResponse, redirect


async def keep_draft(connection: ASGIConnection[Any, Any, Any, Any], handler: BaseRouteHandler) -> None:
    """A guard that refuses nobody. It runs before the one that may, so that a refusal can lead back to the draft."""
    if path := handler.opt.get("preview"):
        fields = (await cast(AnyRequest, connection).form()).multi_items()
        typed = [(name, value) for name, value in fields if isinstance(value, str) and name != "csrf_token"]
        connection.state.draft = f"{path}?{urlencode(typed)}"


def held_back(request: AnyRequest) -> HtmlResponse:
    """The answer to a draft that has to be previewed first."""
    return redirect(f"{request.state.draft}&held_back=yes")
