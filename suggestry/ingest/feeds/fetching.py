"""Download a URL, within limits on time, size and redirects."""

import asyncio
import re
import time
from collections.abc import Callable, Mapping
from contextlib import aclosing, suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import cache
from http.cookiejar import CookieJar

import httpx

from suggestry.core.errors import SuggestryError

MAX_DOWNLOAD_BYTES = 50 * 2**20
DOWNLOAD_SECONDS = 20
"""For the whole of a download, since a server that drips bytes never trips the timeout of a read."""
MAX_RETRY_SECONDS = 24 * 3600
_MAX_REDIRECTS = 10
_HEADERS = {"User-Agent": "Suggestry", "Accept-Encoding": "gzip"}
_CONDITIONS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}
_tls_context = cache(httpx.create_ssl_context)

Guard = Callable[[str], object]
"""Called with each address before it is requested, redirects included. It may wait, or raise an error."""


class DownloadError(SuggestryError):
    def __init__(self, url: str, cause: str, reply: httpx.Response | None = None) -> None:
        super().__init__(f"{without_secrets(url)}: {cause}.")
        self.status = reply.status_code if reply else None
        self.retry_at = _retry_at(reply.headers.get("Retry-After", "")) if reply else None
        """The time, in epoch seconds, before which the server wants no further request."""


@dataclass(frozen=True)
class Download:
    content: bytes
    url: str
    """Where any redirects led."""
    headers: httpx.Headers
    unchanged: bool
    """Whether the server answered a conditional request with 304, and so with no content."""

    @property
    def validators(self) -> dict[str, str]:
        """The headers that make the next request conditional."""
        given = {condition: self.headers.get(name, "") for name, condition in _CONDITIONS.items()}
        return {condition: value for condition, value in given.items() if value and value.isascii()}


def download(
    url: str, *, validators: Mapping[str, str] | None = None, guard: Guard | None = None, max_bytes: int | None = None
) -> Download:
    """Download a URL. The time that the guard takes does not count against the limit."""
    seconds_left, cookies, limit = float(DOWNLOAD_SECONDS), CookieJar(), max_bytes or MAX_DOWNLOAD_BYTES
    try:
        request = httpx.Request("GET", url, headers={**_HEADERS, **(validators or {})})
        for _ in range(_MAX_REDIRECTS + 1):  # httpx would read each redirect's body, however large.
            if guard:
                guard(str(request.url))
            started = time.monotonic()
            reply, content = asyncio.run(asyncio.wait_for(_send(url, request, cookies, limit), seconds_left))
            seconds_left -= time.monotonic() - started
            if not reply.next_request:
                break
            request = reply.next_request
        else:
            raise DownloadError(url, f"it redirects more than {_MAX_REDIRECTS} times")
    except TimeoutError:
        raise DownloadError(url, f"it did not arrive within {DOWNLOAD_SECONDS} seconds") from None
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        raise DownloadError(url, f"it cannot be fetched ({str(error) or type(error).__name__})") from None
    unchanged = bool(validators) and reply.status_code == httpx.codes.NOT_MODIFIED
    if not (reply.is_success or unchanged):
        raise DownloadError(url, f"the server answered with status {reply.status_code}", reply)
    return Download(content, str(reply.url), reply.headers, unchanged)


def without_secrets(url: str) -> str:
    """A URL that is safe to log.

    >>> without_secrets("https://ann:secret@example.org/feed?token=secret")
    'https://example.org/feed'
    """
    return re.sub(r"(?<=://)[^/]*@|[?#].*", "", url)


async def _send(url: str, request: httpx.Request, cookies: CookieJar, limit: int) -> tuple[httpx.Response, bytes]:
    """One request's reply, with its body if it succeeded."""
    async with (
        httpx.AsyncClient(cookies=cookies, verify=_tls_context(), timeout=None) as client,
        aclosing(await client.send(request, stream=True)) as reply,
    ):
        if not reply.is_success:
            return reply, b""
        # With any other encoding, or gzip twice over, one small chunk could unpack to gigabytes.
        if reply.headers.get("content-encoding", "").lower() not in ("", "identity", "gzip"):
            raise DownloadError(url, "the server compressed it with something other than gzip")
        content = bytearray()
        async for chunk in reply.aiter_bytes():
            content += chunk
            if len(content) > limit:
                raise DownloadError(url, f"it holds more than {limit // 2**20} MB, the limit for a URL")
        return reply, bytes(content)


def _retry_at(header: str) -> float | None:
    """The time that a `Retry-After` header names, in seconds from now or as a date."""
    with suppress(ValueError, OverflowError):
        moment = time.time() + int(header) if header.isdigit() else parsedate_to_datetime(header).timestamp()
        return min(moment, time.time() + MAX_RETRY_SECONDS)
    return None
