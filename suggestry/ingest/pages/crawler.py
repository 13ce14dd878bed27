"""A polite client of one site: it keeps to the site's host, obeys robots.txt, and paces its requests."""

import time

import httpx
from protego import Protego

from suggestry.core.errors import SuggestryError
from suggestry.ingest.feeds.fetching import Download, DownloadError, download, without_secrets

MINUTES = 2.0
"""How long one import or poll spends on a site, by default."""
PAUSE_SECONDS = 0.2
_PAUSE_WHEN_BUSY_SECONDS = 10
_MAX_ROBOTS_BYTES = 2**20
_AGENT = "Suggestry"
ON_ANOTHER_HOST = "on another host"


class OffLimitsError(SuggestryError):
    """An address that may not be fetched."""

    def __init__(self, url: str, reason: str) -> None:
        super().__init__(f"{without_secrets(url)} is {reason}.")
        self.reason = reason


class OutOfTimeError(SuggestryError):
    pass


class Crawler:
    """Fetches from the site of `url`, one request at a time, for `minutes` or else `MINUTES`."""

    def __init__(self, url: str, minutes: float | None = None) -> None:
        self._host, self._seconds = _host_of(url), (minutes or MINUTES) * 60
        self._robots: dict[httpx.URL, Protego] = {}
        self._started = time.monotonic()
        self._next_request = self._started
        self.retry_at: float | None = None
        """The time before which the site has asked for no more requests."""

    @property
    def share_of_time_used(self) -> float:
        return (time.monotonic() - self._started) / self._seconds

    def is_own(self, url: str) -> bool:
        """Whether an address is on the site's host, with or without `www.`, by HTTP or HTTPS."""
        return self._host is not None and _host_of(url) == self._host

    def get(self, url: str, max_bytes: int) -> Download:
        """Download an address. If the site says that it is busy, wait as long as it asks, and try once more."""
        try:
            return self._download(url, max_bytes)
        except DownloadError as error:
            if not _is_busy(error):
                raise
        return self._download(url, max_bytes)

    def guard(self, url: str) -> None:
        """Refuse an address, or wait until it may be requested. `download` calls this before each request."""
        self.require_allowed(url)
        self._wait(max(PAUSE_SECONDS, self.robots(url).crawl_delay(_AGENT) or 0))

    def require_allowed(self, url: str) -> None:
        self._require_own(url)
        if not self.robots(url).can_fetch(url, _AGENT):
            raise OffLimitsError(url, "disallowed by robots.txt")

    def robots(self, url: str) -> Protego:
        """The rules for an address. As in RFC 9309, a missing file allows all, and a failing one allows nothing."""
        if (address := httpx.URL(url).join("/robots.txt")) not in self._robots:
            try:
                content = download(str(address), guard=self._require_own, max_bytes=_MAX_ROBOTS_BYTES).content
            except OffLimitsError:
                content = b""
            except DownloadError as error:
                if not is_lasting(error):
                    raise
                content = b""
            self._robots[address] = Protego.parse(content.decode("utf-8-sig", "replace"))
        return self._robots[address]

    def _download(self, url: str, max_bytes: int) -> Download:
        try:
            return download(url, guard=self.guard, max_bytes=max_bytes)
        except DownloadError as error:
            if _is_busy(error):
                self.retry_at = error.retry_at or time.time() + _PAUSE_WHEN_BUSY_SECONDS
                self._next_request = max(self._next_request, time.monotonic() + self.retry_at - time.time())
            raise

    def _require_own(self, url: str) -> None:
        if not _host_of(url):
            raise OffLimitsError(url, "not a web address")
        if not self.is_own(url):
            raise OffLimitsError(url, ON_ANOTHER_HOST)

    def _wait(self, pause_after: float) -> None:
        wait = max(self._next_request - time.monotonic(), 0)
        if self.share_of_time_used + wait / self._seconds > 1:
            asked = f" The site asks for a wait of {wait:,.0f} seconds." if wait >= 1 else ""
            raise OutOfTimeError(f"Stopped, since the limit is {self._seconds:,.0f} seconds at a time.{asked}")
        time.sleep(wait)
        self._next_request = time.monotonic() + pause_after


def is_gone(error: DownloadError) -> bool:
    return error.status in (httpx.codes.NOT_FOUND, httpx.codes.GONE)


def is_lasting(error: DownloadError) -> bool:
    """Whether the server has refused the request itself, so that asking again soon would not help."""
    return error.status in range(400, 500) and not _is_busy(error)


def _is_busy(error: DownloadError) -> bool:
    return error.status == httpx.codes.TOO_MANY_REQUESTS or error.retry_at is not None


def _host_of(url: str) -> tuple[str, int | None] | None:
    try:
        parsed = httpx.URL(url)
        return (parsed.host.removeprefix("www."), parsed.port) if parsed.scheme in ("http", "https") else None
    except (httpx.InvalidURL, UnicodeError):
        return None
