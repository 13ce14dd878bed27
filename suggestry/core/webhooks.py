"""Post to a webhook, whose URL is a secret."""

import time
from contextlib import suppress
from email.utils import parsedate_to_datetime

import httpx
from pydantic import HttpUrl, Secret

NO_REPLY = "no reply in time"
"""The webhook has the post, and is slow."""
_RETRIES = 4
_PATIENCE_SECONDS = 20
"""The limit on all the waits of one post, which may hold up a build or a sensor."""


def post_json(url: Secret[HttpUrl], body: object) -> str | None:
    """Post, and return what went wrong, if anything did. A 429 is tried again after the wait that it asks for."""
    try:
        reply = _post_patiently(str(url.get_secret_value()), body)
    except httpx.ReadTimeout:
        return NO_REPLY
    except httpx.HTTPError as error:
        return type(error).__name__  # Its text may hold the URL.
    return None if reply.is_success else f"status {reply.status_code}"


def _post_patiently(url: str, body: object) -> httpx.Response:
    reply, waited = httpx.post(url, json=body), 0.0
    for retry in range(_RETRIES):
        if reply.status_code != httpx.codes.TOO_MANY_REQUESTS:
            break
        seconds = _seconds_asked(reply.headers.get("retry-after", ""), otherwise=2**retry)
        if (waited := waited + seconds) > _PATIENCE_SECONDS:
            break
        time.sleep(seconds)
        reply = httpx.post(url, json=body)
    return reply


def _seconds_asked(retry_after: str, otherwise: float) -> float:
    with suppress(ValueError, OverflowError):
        if retry_after.replace(".", "", 1).isdecimal():
            return float(retry_after)
        return max(parsedate_to_datetime(retry_after).timestamp() - time.time(), 0)
    return otherwise
