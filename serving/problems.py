"""Errors, as RFC 9457 problem documents."""

import logging
from http import HTTPStatus
from typing import Any

from litestar import Request, Response
from litestar.exceptions import HTTPException

logger = logging.getLogger(__name__)


def as_problem(_: Request[Any, Any, Any], error: Exception) -> Response[dict[str, Any]]:
    if not isinstance(error, HTTPException):
        logger.error("A request failed.", exc_info=error)
        error = HTTPException("The cause is in the service's log.")
    detail = error.detail
    if isinstance(error.extra, list):  # Litestar's own text repeats the query, where a key may have been put.
        detail = "; ".join(f"{mistake['key']}: {mistake['message']}" for mistake in error.extra)
    status = HTTPStatus(error.status_code)
    problem = {"type": "about:blank", "title": status.phrase, "status": status.value, "detail": detail}
    return Response(problem, status_code=status, headers=error.headers, media_type="application/problem+json")
