"""Post to a webhook, whose URL is a secret."""

import httpx
from pydantic import HttpUrl, Secret

NO_REPLY = "no reply in time"
"""The webhook has the post, and is slow."""


def post_json(url: Secret[HttpUrl], body: object) -> str | None:
    """What went wrong, if anything did."""
    try:
        reply = httpx.post(str(url.get_secret_value()), json=body)
    except httpx.ReadTimeout:
        return NO_REPLY
    except httpx.HTTPError as error:
        return type(error).__name__  # Its text may hold the URL.
    return None if reply.is_success else f"status {reply.status_code}"
