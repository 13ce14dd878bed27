"""Post to a webhook, whose URL is a secret."""

import time
from contextlib import suppress
from email.utils import parsedate_to_datetime

import httpx
from pydantic import HttpUrl, Secret

NO_REPLY = "no reply in time"
"""The result of a read timeout: the webhook received the post, but was slow to answer."""
_RETRIES = 4
_MAX_WAIT_SECONDS = 20
"""The longest that one post may wait for retries in total, since it can hold up a build or a sensor."""


def post_json(url: Secret[HttpUrl], body: object) -> str | None:
    """Post, and return what went wrong, if anything did. A 429 is tried again after the wait that it asks for."""
    try:
        reply = _post_with_retries(str(url.get_secret_value()), body)
    except httpx.ReadTimeout:
        return NO_REPLY
    except httpx.HTTPError as error:
        return type(error).__name__  # The error's message may contain the secret URL.
    return None if reply.is_success else f"status {reply.status_code}"


def _post_with_retries(url: str, body: object) -> httpx.Response:
    reply, waited = httpx.post(url, json=body), 0.0
    for retry in range(_RETRIES):
        if reply.status_code != httpx.codes.TOO_MANY_REQUESTS:
            break
        seconds = _retry_after_seconds(reply.headers.get("retry-after", ""), otherwise=2**retry)
        if (waited := waited + seconds) > _MAX_WAIT_SECONDS:
            break
        time.sleep(seconds)
        reply = httpx.post(url, json=body)
    return reply


def _retry_after_seconds(retry_after: str, otherwise: float) -> float:
    with suppress(ValueError, OverflowError):
        if retry_after.replace(".", "", 1).isdecimal():
            return float(retry_after)
        return max(parsedate_to_datetime(retry_after).timestamp() - time.time(), 0)
    return otherwise
