"""A web page: whether it is an article, and its title, text and other columns, from its markup."""

import json
import logging
import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from typing import Any
from urllib.parse import urldefrag, urljoin

import httpx
from more_itertools import always_iterable
from w3lib.encoding import html_to_unicode

from suggestry.data.urls import is_url
from suggestry.ingest.pages.sitemaps import iso_time

with warnings.catch_warnings(action="ignore"):  # Its downloader, which we do not use, makes urllib3 ask for PySocks.
    import trafilatura
    from trafilatura.settings import Document

_ARTICLE_TYPE = re.compile(r"(Article|Posting|Report|Recipe|Review|HowTo)$(?<!JobPosting)")
_OTHER_TYPE = re.compile(r"(About|Checkout|Collection|Contact|Profile|SearchResults)Page$|^Product$")
_NOINDEX = re.compile(r"(?i)(^|,)\s*(suggestry:\s*)?(noindex|none)\b")
_FEED_TYPES = ("application/rss+xml", "application/atom+xml", "application/feed+json")
_SHORTEST_TEXT = 100
"""In characters, for a page whose markup does not call it an article."""
_MOST_TEASERS = 2

logging.getLogger("trafilatura").setLevel(logging.CRITICAL)  # It logs each page that has no text, and we count those.


class Page:
    """A downloaded page. trafilatura reads its content, and this adds its kind and the time of day."""

    def __init__(self, content: bytes, url: str, headers: httpx.Headers) -> None:
        self.url, self._headers = url, headers
        _, markup = html_to_unicode(headers.get("content-type"), content)
        tree = trafilatura.load_html(markup)
        self._tree: Any = trafilatura.load_html("<html><body></body></html>") if tree is None else tree

    @property
    def is_noindex(self) -> bool:
        directives = [*self._headers.get_list("x-robots-tag"), *self._meta("robots"), *self._meta("suggestry")]
        return any(map(_NOINDEX.search, directives))

    @property
    def canonical(self) -> str | None:
        return self.resolve(next(iter(self._select("//link[@rel='canonical']/@href")), None))

    @property
    def feeds(self) -> list[str]:
        return self._links(link for link in self._select("//link[@rel='alternate']") if link.get("type") in _FEED_TYPES)

    @property
    def sitemaps(self) -> list[str]:
        return self._links(self._select("//link[@rel='sitemap']"))

    @property
    def is_article(self) -> bool:
        """Whether the markup says so or, where it is silent, the page is one dated text and no list of others."""
        types = [str(name) for node in self._linked_data for name in always_iterable(node.get("@type"))]
        if is_front_page(self.url) or not (self._document.title and self._document.text):
            return False
        if any(map(_OTHER_TYPE.search, types)):
            return False
        if sum(map(bool, map(_ARTICLE_TYPE.search, types))) in range(1, _MOST_TEASERS + 1):
            return True
        if self._meta("article:published_time"):
            return True
        if "WebPage" in types:  # WordPress's plugins give every page the Open Graph type `article`.
            return False
        if "article" in self._meta("og:type"):
            return True
        teasers = self._main.xpath(".//*[self::h2 or self::h3][(.//a | ancestor::a)[not(starts-with(@href, '#'))]]")
        is_a_list = max(len(teasers), len(self._main.xpath(".//time"))) > _MOST_TEASERS
        return bool(self._published) and len(self._document.text) >= _SHORTEST_TEXT and not is_a_list

    @property
    def columns(self) -> dict[str, Any]:
        """The columns of items that the page gives, as plain text."""
        document = self._document
        columns = {
            "title": document.title,
            "text": document.text,
            "authors": document.author and document.author.split("; "),
            "categories": self._meta("article:section") or document.categories,
            "tags": document.tags,
            "source": document.sitename,
            "language": document.language,
            "published": self._published and self._published.isoformat(),
            "image": self.resolve(document.image),
        }
        return {name: value for name, value in columns.items() if value}

    @cached_property
    def _document(self) -> Document:
        document = trafilatura.bare_extraction(
            self._tree,
            url=self.url,
            with_metadata=True,
            include_comments=False,
            date_extraction_params={"extensive_search": False},  # That would take any year in the text for the date.
        )
        return document if isinstance(document, Document) else Document()

    @cached_property
    def _published(self) -> datetime | None:
        """trafilatura gives only the day, so a time that the markup states comes first."""
        stated = [
            *self._meta("article:published_time"),
            *(str(node.get("datePublished")) for node in self._linked_data),
            *self._select("//*[@itemprop='datePublished']/@*[name()='content' or name()='datetime']"),
        ]
        day = self._document.date
        of_that_day = [time for time in self._main.xpath(".//time/@datetime") if day and time.startswith(day)]
        return next(filter(None, map(iso_time, [*stated, *of_that_day, day])), None)

    @cached_property
    def _main(self) -> Any:
        """The element that holds the page's own content."""
        for path in ("//article[.//h1]", "//main", "//article"):
            if len(found := self._select(path)) == 1:
                return found[0]
        return self._tree

    @cached_property
    def _linked_data(self) -> list[dict[str, Any]]:
        """The things that the page's JSON-LD describes, without those nested in them."""
        nodes = []
        for script in self._select("//script[@type='application/ld+json']/text()"):
            with suppress(ValueError, RecursionError):
                for node in _objects(json.loads(script, strict=False)):
                    nodes += _objects(node.get("@graph", node))
        return nodes

    def _meta(self, name: str) -> list[str]:
        tags = self._select("//meta[@content != '']")
        return [tag.get("content") for tag in tags if name in (tag.get("property"), tag.get("name", "").lower())]

    def _select(self, xpath: str) -> list[Any]:
        return list(self._tree.xpath(xpath))

    def _links(self, elements: Iterable[Any]) -> list[str]:
        return [url for element in elements if (url := self.resolve(element.get("href")))]

    def resolve(self, href: str | None) -> str | None:
        """The web address that a link on the page leads to, if it is one."""
        with suppress(ValueError):
            if href and is_url(url := urldefrag(urljoin(self.url, href.strip())).url):
                return url
        return None


def is_front_page(url: str) -> bool:
    return httpx.URL(url).raw_path in (b"/", b"/index.html")


def _objects(value: object) -> list[dict[str, Any]]:
    return [each for each in always_iterable(value, base_type=dict) if isinstance(each, dict)]
