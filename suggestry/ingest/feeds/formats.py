"""The articles in RSS, Atom, JSON Feed and WordPress's export, as rows of items whose text is HTML."""

import html
import io
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin
from xml.etree.ElementTree import Element, ParseError

import feedparser
import msgspec
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse
from feedparser.encodings import convert_to_utf8

from suggestry.ingest.feeds.merging import EXPORT, FEED, ORIGIN, SUMMARY, WITHHELD

Article = dict[str, Any]
MAX_DEPTH = 200
MAX_ELEMENTS = 200_000
"""Of RSS or Atom, which feedparser is slow to read. An export may have more."""
_NO_FEED = "this is not RSS, Atom, JSON Feed or a WordPress export"
_PASSWORD_FORM = re.compile(r"wp-login\.php\?action=postpass|^There is no excerpt because this is a protected post")
"""What WordPress's feeds have in place of a protected post's text."""
_OF_AN_EXPORT = re.compile(r"\}wxr_version$|^\{https?://wordpress\.org/export/[^}]*\}status$")
_SHORTCODE = re.compile(r"\[/?(?:caption|gallery|embed|audio|video|playlist)\b[^\[\]]*\]")


class FeedError(Exception):
    """Its message follows the feed's name."""


def parse_feed(content: bytes, base_url: str = "") -> list[Article]:
    """Each article once. What a feed does not say is left out of its row, so that an import keeps the old value.

    An article that is not published is `WITHHELD`, and has no text.
    """
    content = content.removeprefix(b"\xef\xbb\xbf").lstrip()
    articles: dict[str, Article] = {}
    for article in _json_feed(content) if content.startswith(b"{") else _xml_feed(content):
        article |= {name: _web_address(base_url, article[name]) for name in ("url", "image")}
        if item_id := article["item_id"] or article["url"]:
            said = {name: value for name, value in article.items() if value}
            said |= {"text": ""} if article[WITHHELD] else {}
            if item_id not in articles or WITHHELD in articles[item_id]:  # A draft's copy of a post may have its id.
                articles[item_id] = said | {"item_id": item_id}
    return list(articles.values())


def _web_address(base_url: str, link: str | None) -> str | None:
    with suppress(ValueError):
        if link and (url := urljoin(base_url, link.strip())).lower().startswith(("http://", "https://")):
            return url
    return None


def _escaped(text: str) -> str:
    return html.escape(text, quote=False)


def _xml_feed(content: bytes) -> Iterator[Article]:
    content = convert_to_utf8({}, content, {})
    root, is_export = _well_formed(content)
    if is_export and (channel := root.find("channel")) is not None:
        return _wordpress_export(channel)
    # A stream, since feedparser takes bytes for a file's name.
    parsed = feedparser.parse(io.BytesIO(content), sanitize_html=False, resolve_relative_uris=False)
    if not parsed.get("version"):
        raise FeedError(_NO_FEED)
    return _rss_or_atom(parsed)


def _well_formed(content: bytes) -> tuple[Element, bool]:
    """The root, and whether it is WordPress's export. feedparser alone would accept a feed that was cut short."""
    if re.search(rb"<(!doctype )?html\b", content[:100], re.IGNORECASE):
        raise FeedError(f"{_NO_FEED}, but a web page")
    depth, elements, is_export = 0, 0, False
    try:
        for event, element in iterparse(io.BytesIO(content), ("start", "end")):
            if (depth := depth + (1 if event == "start" else -1)) > MAX_DEPTH:
                raise FeedError(f"its elements are nested more than {MAX_DEPTH} deep")
            is_export = is_export or bool(_OF_AN_EXPORT.search(element.tag))
            if (elements := elements + (event == "start")) > MAX_ELEMENTS and not is_export:
                raise FeedError(f"it has more than {MAX_ELEMENTS:,} elements")
    except DefusedXmlException as error:
        raise FeedError("it defines XML entities, which a feed may not") from error
    except ParseError as error:
        raise FeedError(f"this is not well-formed XML ({error})") from error
    return element, is_export  # The root is the last to end.


def _rss_or_atom(parsed: Any) -> Iterator[Article]:
    def as_html(detail: Any) -> str:
        value: str = detail.get("value", "")
        return _escaped(value) if detail.get("type") == "text/plain" and parsed.version.startswith("atom") else value

    for entry in parsed.entries:
        text = max(map(as_html, [*entry.get("content", []), entry.get("summary_detail") or {}]), key=len)
        moment = entry.get("published_parsed") or dict(entry).get("updated_parsed")
        media = [*entry.get("media_content", []), *entry.get("enclosures", [])]
        pictures = [each for each in media if each.get("type", each.get("medium", "")).startswith("image")]
        images = (each.get("url") or each.get("href") for each in [*entry.get("media_thumbnail", []), *pictures])
        authors = entry.get("authors") or parsed.feed.get("authors", [])
        terms = [name for each in entry.get("tags", []) if (name := each.get("label") or each.get("term"))]
        yield {
            ORIGIN: FEED,
            SUMMARY: not any(map(as_html, entry.get("content", []))),
            WITHHELD: entry.get("app_draft") == "yes" or bool(_PASSWORD_FORM.search(text)),
            "item_id": entry.get("id"),
            "title": as_html(entry.get("title_detail", {})),
            "text": text,
            "authors": [each["name"] for each in authors if each.get("name")],
            "tags": terms,
            "categories": terms,
            "source": parsed.feed.get("title"),
            "language": entry.get("title_detail", {}).get("language") or parsed.feed.get("language"),
            "published": moment and time.strftime("%Y-%m-%dT%H:%M:%SZ", moment),
            "url": entry.get("link"),
            "image": next(images, None),
        }


def _wordpress_export(channel: Element) -> Iterator[Article]:
    """Posts alone: the other types, such as menus, orders and forms' messages, are "published" too."""

    def field(element: Element, name: str) -> str:
        return element.findtext(f"{{*}}{name}", "").strip()

    def terms(post: Element, domain: str) -> list[str]:
        return [html.unescape(each.text) for each in post.iterfind(f"category[@domain='{domain}']") if each.text]

    posts = channel.findall("item")
    names = {field(each, "author_login"): field(each, "author_display_name") for each in channel.iterfind("{*}author")}
    attachments = {field(each, "post_id"): field(each, "attachment_url") for each in posts}
    for post in posts:
        if field(post, "post_type") != "post":
            continue
        meta = {field(each, "meta_key"): field(each, "meta_value") for each in post.iterfind("{*}postmeta")}
        author = names.get(login := field(post, "creator")) or login
        times = (field(post, name) for name in ("post_date_gmt", "post_date"))
        yield {
            ORIGIN: EXPORT,
            WITHHELD: (field(post, "status"), field(post, "post_password")) != ("publish", ""),
            "item_id": field(post, "guid"),  # As in the site's feed, which then updates the same items.
            "post_id": field(post, "post_id"),
            "title": post.findtext("title"),
            "text": _SHORTCODE.sub(" ", post.findtext("{http://purl.org/rss/1.0/modules/content/}encoded", "")),
            "authors": [html.unescape(author)] if author else [],
            "tags": terms(post, "post_tag"),
            "categories": terms(post, "category"),
            "source": channel.findtext("title"),
            "language": channel.findtext("language"),
            "published": next((each for each in times if each and not each.startswith("0000")), None),
            "url": post.findtext("link"),
            "image": attachments.get(meta.get("_thumbnail_id", "")),
        }


class _Author(msgspec.Struct):
    name: str | None = None


class _Attributed(msgspec.Struct):
    title: str | None = None
    language: str | None = None
    authors: list[_Author] | None = None
    author: _Author | None = None
    """As version 1.0 has it."""

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.authors or [self.author or _Author()] if each.name]


class _JsonItem(_Attributed):
    id: str | int = ""
    url: str | None = None
    content_html: str | None = None
    content_text: str | None = None
    summary: str | None = None
    image: str | None = None
    date_published: str | None = None
    tags: list[str] | None = None


class _JsonFeed(_Attributed, kw_only=True):
    version: str
    items: list[_JsonItem]


def _json_feed(content: bytes) -> Iterator[Article]:
    try:
        feed = msgspec.json.decode(content, type=_JsonFeed)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise FeedError(f"this is not a well-formed JSON Feed ({error})") from error
    for item in feed.items:
        text = item.content_html or _escaped(item.content_text or item.summary or "")
        yield {
            ORIGIN: FEED,
            SUMMARY: not (item.content_html or item.content_text),
            WITHHELD: bool(_PASSWORD_FORM.search(text)),
            "item_id": str(item.id),
            "title": _escaped(item.title or ""),
            "text": text,
            "authors": item.names or feed.names,
            "tags": item.tags,
            "categories": item.tags,
            "source": feed.title,
            "language": item.language or feed.language,
            "published": item.date_published,
            "url": item.url,
            "image": item.image,
        }
