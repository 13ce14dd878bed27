"""The dashboard of continuous queries."""

from litestar import get

from serving.console import error_curves
from serving.console.rendering import render
from serving.context import AnyRequest, worker_of
from serving.pages.responses import HtmlResponse
from suggestry.delivery.console.stream_status import watch


@get(["/console/streams", "/streams"])
async def dashboard(request: AnyRequest) -> HtmlResponse:
    return render(request, "streams", queries=await watch(worker_of(request).streams), charts=error_curves)


HANDLERS = [dashboard]
