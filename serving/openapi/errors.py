"""Which errors an operation can answer with, going by its key, its path and its body."""

from http import HTTPStatus
from typing import Any

from serving.protocol import MAX_BODY_BYTES
from suggestry.storage.keys import Scope

PROBLEM = {
    "type": "object",
    "title": "Problem",
    "description": "An RFC 9457 problem document.",
    "required": ["type", "title", "status", "detail"],
    "properties": {
        "type": {"type": "string", "format": "uri-reference"},
        "title": {"type": "string", "description": "The name of the status."},
        "status": {"type": "integer"},
        "detail": {"type": "string", "description": "The cause, for a person to read."},
    },
}

_MEANINGS = {
    400: "A parameter or the body cannot be used. Nothing was saved.",
    401: "The key is missing, wrong or revoked.",
    403: "The key may not do this, or a signed token is not valid.",
    404: "Nothing has this id.",
    409: "The change conflicts with what is stored. Nothing was saved.",
    410: "The user has been erased, and that id cannot be used again.",
    413: f"The body has more than {MAX_BODY_BYTES:,} bytes.",
    429: "With a browser's key, this address has made too many requests.",
    500: "Something went wrong. The cause is in the service's log.",
    503: "There is no release yet, or the database is busy or away. It is safe to try again.",
}
_RETRY_AFTER = {"description": "Seconds to wait.", "schema": {"type": "integer"}}
_HEADERS = {
    401: {"WWW-Authenticate": {"required": True, "schema": {"type": "string", "const": "Bearer"}}},
    429: {"Retry-After": _RETRY_AFTER | {"required": True}},
    503: {"Retry-After": _RETRY_AFTER},
}


def scope_of(operation: dict[str, Any]) -> Scope | None:
    """The scope that `serving.auth.needs` gave the operation."""
    return next((Scope(scope) for each in operation.get("security", ()) for scope in each["key"]), None)


def of_operation(method: str, path: str, operation: dict[str, Any]) -> dict[str, Any]:
    """Its error responses, by status. A handler names in `raises` only those that are peculiar to it."""
    scope = scope_of(operation)
    applies = {
        400: path.startswith("/v1/"),
        401: scope is not None,
        403: scope is not None,
        404: "{" in path,
        409: (
            path.startswith("/v1/experiments/") and (method in ("put", "delete") or path.endswith(("/adopt", "/undo")))
        )
        or (path.startswith("/v1/rules/") and method != "get"),
        410: "{user_id}" in path and method in ("put", "patch", "post"),
        413: "requestBody" in operation,
        429: scope is Scope.BROWSER,
        500: True,
        503: scope is not None,
    }
    raised = {int(status) for status in operation["responses"] if int(status) >= 400}
    statuses = raised | {status for status, does in applies.items() if does}
    return {str(status): _response(status) for status in sorted(statuses)}


def responses() -> dict[str, Any]:
    """The components that operations refer to."""
    return {str(status): _described(status) for status in _MEANINGS}


def _response(status: int) -> dict[str, Any]:
    return {"$ref": f"#/components/responses/{status}"} if status in _MEANINGS else _described(status)


def _described(status: int) -> dict[str, Any]:
    meaning = _MEANINGS.get(status, HTTPStatus(status).description)
    example = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, "detail": meaning}
    content = {"schema": {"$ref": "#/components/schemas/Problem"}, "example": example}
    headers = {"headers": _HEADERS[status]} if status in _HEADERS else {}
    return {"description": meaning, "content": {"application/problem+json": content}, **headers}
