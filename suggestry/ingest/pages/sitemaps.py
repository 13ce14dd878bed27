"""Read a sitemap, or an index of sitemaps, as sitemaps.org defines them."""

import io
import re
import zlib
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import urldefrag, urljoin

from lxml import etree

from suggestry.core.errors import SuggestryError

MAX_ENTRIES, MAX_BYTES = 50_000, 50 * 2**20
"""The protocol's own limits for one file."""
_MAX_ELEMENTS = 40 * MAX_ENTRIES
_GZIP = b"\x1f\x8b"
_ROOT = re.compile(rb"<(\w+:)?(urlset|sitemapindex)[\s>/]")
_HEAD_BYTES = 4096


@dataclass(frozen=True)
class Sitemap:
    is_index: bool
    entries: dict[str, datetime | None]
    """The address of each page or, in an index, of each sitemap, and when it last changed."""
    is_cut_off: bool
    """Whether it has more than `MAX_ENTRIES`."""


def names_a_sitemap(url: str) -> bool:
    return "sitemap" in url.lower()


def is_sitemap(content: bytes) -> bool:
    return bool(_ROOT.search(_unpacked(content, _HEAD_BYTES)[:_HEAD_BYTES]))


def parse_sitemap(content: bytes, url: str) -> Sitemap:
    """Parse the sitemap that was downloaded from `url`. It may be gzipped."""
    if not is_sitemap(content):
        raise SuggestryError(f"{url}: this is not a sitemap.")
    if len(content := _unpacked(content, MAX_BYTES + 1)) > MAX_BYTES:
        raise SuggestryError(f"{url}: it unpacks to more than {MAX_BYTES // 2**20} MB, the limit for a sitemap.")
    if content.count(b"<") > 2 * _MAX_ELEMENTS:
        raise SuggestryError(f"{url}: it has more than {_MAX_ELEMENTS:,} elements.")
    entries: dict[str, datetime | None] = {}
    is_index = False
    try:
        found = etree.iterparse(io.BytesIO(content.lstrip()), tag=("{*}url", "{*}sitemap"), resolve_entities=False)
        for _, element in found:
            if address := _address(element, url):
                if len(entries) == MAX_ENTRIES:
                    return Sitemap(is_index, entries, is_cut_off=True)
                is_index = element.tag.endswith("sitemap")
                entries[address] = iso_time(element.findtext("{*}lastmod") or element.findtext("*/{*}publication_date"))
                element.clear()
    except etree.XMLSyntaxError as error:
        raise SuggestryError(f"{url}: this sitemap is not well-formed XML ({error}).") from error
    return Sitemap(is_index, entries, is_cut_off=False)


def iso_time(text: str | None) -> datetime | None:
    """A time in ISO 8601, as sitemaps and pages give it. Site generators write the year 1 where they have none.

    >>> str(iso_time("2026-03-01T09:30:00+01:00")), iso_time("0001-01-01T00:00:00Z"), iso_time("today")
    ('2026-03-01 08:30:00+00:00', None, None)
    """
    with suppress(ValueError, OverflowError):
        if (time := datetime.fromisoformat((text or "").strip())).year > 1:
            return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC)
    return None


def _address(entry: etree.Element, base: str) -> str | None:
    with suppress(ValueError):
        if location := entry.findtext("{*}loc", "").strip():
            return urldefrag(urljoin(base, location)).url
    return None


def _unpacked(content: bytes, most: int) -> bytes:
    """The content or, if it is gzipped, up to `most` bytes of what it holds."""
    with suppress(zlib.error):
        if content.startswith(_GZIP):
            return zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(content, most)
    return content
