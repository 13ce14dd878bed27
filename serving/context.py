"""The type of a request, and the parts of the service that it reaches."""

from typing import Any

from litestar import Request

from serving.browser.gate import BrowserGate
from suggestry.delivery.worker import Worker

AnyRequest = Request[Any, Any, Any]


def worker_of(request: AnyRequest) -> Worker:
    worker: Worker = request.app.state.worker
    return worker


def gate_of(request: AnyRequest) -> BrowserGate:
    gate: BrowserGate = request.app.state.gate
    return gate
