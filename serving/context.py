"""The type of a request, and the worker that serves it."""

from typing import Any

from litestar import Request

from suggestry.service.worker import Worker

AnyRequest = Request[Any, Any, Any]


def worker_of(request: AnyRequest) -> Worker:
    worker: Worker = request.app.state.worker
    return worker
