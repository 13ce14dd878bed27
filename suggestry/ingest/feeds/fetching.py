"""Turn a feed or a URL into a file that the ordinary reader takes."""

import asyncio
import re
from contextlib import aclosing
from pathlib import Path
from tempfile import mkdtemp
from urllib.parse import urlsplit

import httpx
import msgspec

from suggestry.core.errors import SuggestryError
from suggestry.data.tables import ITEMS, Table
from suggestry.ingest.feeds.formats import FeedError, parse_feed

MAX_DOWNLOAD_BYTES = 50 * 2**20
MAX_FILE_BYTES = 500 * 2**20
DOWNLOAD_SECONDS = 20
"""For the whole of a download, since a server that drips bytes never trips the timeout of a read."""
_MAX_REDIRECTS = 10
_HEADERS = {"User-Agent": "Suggestry", "Accept-Encoding": "gzip"}
_XML_SUFFIXES = (".xml", ".rss", ".atom", ".rdf", ".wxr")
_TABLE_NAME = re.compile(r"\w[\w.-]{0,200}\.(csv|tsv|txt|dat|jsonl?|ndjson|parquet|avro|xlsx|zip|gz)", re.IGNORECASE)
_JSON_FEED = re.compile(rb'"version"\s*:\s*"https?:[\\/]+jsonfeed\.org')


class EmptyFeedError(SuggestryError):
    pass


def as_file(source: str, table: Table, scratch: Path) -> Path:
    """A file in `scratch` with a feed's articles or a URL's content. Any other source is returned as a path."""
    if source.lower().startswith(("http://", "https://")):
        content, url = download(source)
        name = urlsplit(source).path.rpartition("/")[2]
        if _TABLE_NAME.fullmatch(name) and not (name.endswith(".json") and _JSON_FEED.search(content)):
            return _write(scratch, name, content)
        name, shown = url.host, without_secrets(source)
        base = str(url.copy_with(userinfo=b""))
    elif _is_feed(path := Path(source)):
        if path.stat().st_size > MAX_FILE_BYTES:
            raise SuggestryError(f"{path}: it holds more than {MAX_FILE_BYTES // 2**20} MB. Export it in parts.")
        content, name, shown, base = path.read_bytes(), path.name, source, ""
    else:
        return path
    if table is not ITEMS:
        raise SuggestryError(f"{shown}: a feed holds items, and cannot be imported as {table.name}.")
    try:
        articles = parse_feed(content, base)
    except FeedError as error:
        raise SuggestryError(f"{shown}: {error}.") from error
    if not articles:
        raise EmptyFeedError(f"{shown}: it has no published articles.")
    return _write(scratch, f"{name}.jsonl", msgspec.json.Encoder().encode_lines(articles))


def download(url: str) -> tuple[bytes, httpx.URL]:
    """The content at a URL, and where any redirects led."""
    try:
        return asyncio.run(asyncio.wait_for(_download(url), DOWNLOAD_SECONDS))
    except TimeoutError:
        cause = f"it did not arrive within {DOWNLOAD_SECONDS} seconds"
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        cause = f"it cannot be fetched ({str(error) or type(error).__name__})"
    except FeedError as error:
        cause = str(error)
    raise SuggestryError(f"{without_secrets(url)}: {cause}.")


def without_secrets(url: str) -> str:
    """
    >>> without_secrets("https://ann:secret@example.org/feed?token=secret")
    'https://example.org/feed'
    """
    return re.sub(r"(?<=://)[^/]*@|[?#].*", "", url)


async def _download(url: str) -> tuple[bytes, httpx.URL]:
    async with httpx.AsyncClient(headers=_HEADERS, timeout=None) as client:
        request = client.build_request("GET", url)
        for _ in range(_MAX_REDIRECTS + 1):  # httpx would read each redirect's body, however large.
            async with aclosing(await client.send(request, stream=True)) as reply:
                if not reply.next_request:
                    return await _body(reply), reply.url
                request = reply.next_request
    raise FeedError(f"it redirects more than {_MAX_REDIRECTS} times")


async def _body(reply: httpx.Response) -> bytes:
    if not reply.is_success:
        raise FeedError(f"the server answered with status {reply.status_code}")
    # With any other encoding, or gzip twice over, one small chunk could unpack to gigabytes.
    if reply.headers.get("content-encoding", "").lower() not in ("", "identity", "gzip"):
        raise FeedError("the server compressed it with something other than gzip")
    content = bytearray()
    async for chunk in reply.aiter_bytes():
        content += chunk
        if len(content) > MAX_DOWNLOAD_BYTES:
            raise FeedError(f"it holds more than {MAX_DOWNLOAD_BYTES // 2**20} MB, the limit for a URL")
    return bytes(content)


def _is_feed(path: Path) -> bool:
    if not path.is_file():
        return False
    if path.suffix.lower() != ".json":
        return path.suffix.lower() in _XML_SUFFIXES
    return path.stat().st_size <= MAX_DOWNLOAD_BYTES and bool(_JSON_FEED.search(path.read_bytes()))


def _write(scratch: Path, name: str, content: bytes) -> Path:
    """In a folder of its own, since two sources may have one name."""
    (path := Path(mkdtemp(dir=scratch)) / name).write_bytes(content)
    return path
