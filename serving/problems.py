"""Errors, as RFC 9457 problem documents."""

import logging
from http import HTTPStatus
from typing import Any

import msgspec
from litestar import Response
from litestar.exceptions import HTTPException

from serving.context import AnyRequest
from serving.protocol import MAX_BODY_BYTES
from suggestry.analytics.experiments.definition import BadExperimentError
from suggestry.analytics.experiments.store import ExperimentConflictError, UnknownExperimentError
from suggestry.core.errors import StorageError
from suggestry.delivery.portal.tokens import BadTokenError
from suggestry.delivery.worker import NotReadyError
from suggestry.ingest.posts.writing import BadPostError, ErasedError
from suggestry.privacy.disclosure import UnknownReaderError
from suggestry.recommend.live.catalogue import UnknownItemError
from suggestry.recommend.query import BadCursorError
from suggestry.recommend.rules.actions import BadRuleError
from suggestry.recommend.rules.store import RuleConflictError, UnknownRuleError

_REFUSALS = {
    BadPostError: 400,
    BadCursorError: 400,
    RuleConflictError: 409,
    BadRuleError: 400,
    BadExperimentError: 400,
    BadTokenError: 403,
    UnknownRuleError: 404,
    UnknownItemError: 404,
    UnknownReaderError: 404,
    UnknownExperimentError: 404,
    ExperimentConflictError: 409,
    ErasedError: 410,
    NotReadyError: 503,
}

logger = logging.getLogger(__name__)


def as_problem(_: AnyRequest, error: Exception) -> Response[dict[str, Any]]:
    if status_code := next((code for kind, code in _REFUSALS.items() if isinstance(error, kind)), None):
        error = HTTPException(str(error), status_code=status_code)
    elif isinstance(error, StorageError):
        logger.error("%s", error)
        detail = "The state database is busy, full or away, as the service's log says. It is safe to try again."
        error = HTTPException(detail, status_code=503, headers={"Retry-After": "1"})
    elif not isinstance(error, HTTPException):
        logger.error("A request failed.", exc_info=error)
        error = HTTPException("The cause is in the service's log.")
    detail = f"A body may have {MAX_BODY_BYTES:,} bytes." if error.status_code == 413 else error.detail
    # Litestar's own text repeats the query, where a key may have been put, and leaves out which row is bad.
    if isinstance(error.__cause__, msgspec.ValidationError):
        detail = str(error.__cause__).replace("$.data", "$").replace("`$.", "`")
    elif isinstance(error.extra, list):
        detail = "; ".join(f"{mistake['key']}: {mistake['message']}" for mistake in error.extra)
    status = HTTPStatus(error.status_code)
    problem = {"type": "about:blank", "title": status.phrase, "status": status.value, "detail": detail}
    return Response(problem, status_code=status, headers=error.headers, media_type="application/problem+json")
