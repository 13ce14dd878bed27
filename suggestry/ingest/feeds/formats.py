"""The articles in RSS, Atom, JSON Feed and WordPress's export, as rows of items whose text is HTML."""

import html
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sized
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import Any
from urllib.parse import urljoin

import httpx
import msgspec
from lxml import etree

from suggestry.data.urls import host_of, page_of, without_tracking
from suggestry.ingest.feeds.documents import NO_FEED, Element, FeedError, Fields, as_text, as_tree, text_of
from suggestry.ingest.feeds.fetching import without_secrets
from suggestry.ingest.feeds.fields import (
    author_names,
    is_picture,
    pictures_in,
    read_dates,
    width_of,
    without_shortcodes,
)
from suggestry.ingest.feeds.merging import EXPORT, FEED, ORIGIN, SUMMARY, WITHHELD

Article = dict[str, Any]
MAX_ENTRIES = 50_000
"""Of a feed. An export may have more."""
_PASSWORD_FORM = re.compile(r"wp-login\.php\?action=postpass|^There is no excerpt because this is a protected post")
"""What WordPress's feeds have in place of a protected post's text."""
_INTERNAL_TYPE = re.compile(r"attachment$|nav_menu_item$|custom_css$|oembed_cache$|wp_")
_IMAGE_NAME = re.compile(r"\.(jpe?g|png|gif|webp|avif)($|\?)", re.IGNORECASE)
_RDF_ABOUT = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}about"


@dataclass
class Feed:
    articles: list[Article]
    warnings: list[str] = field(default_factory=list)
    """Sentences for the import's summary."""
    next_page: str | None = None
    """The address of older articles."""


def parse_feed(content: bytes, url: str = "", post_types: Collection[str] = ()) -> Feed:
    """Read a feed, or an export's posts and those of the other `post_types`.

    What it does not say of an article is left out of the row, so that an import keeps the old value. An article that
    is not published is `WITHHELD`, and has no text.
    """
    text, base = as_text(content), without_secrets(url)
    feed = _json_feed(text) if text.lstrip().startswith("{") else _xml_feed(as_tree(text, base), url, post_types)
    language = next((each["language"] for each in feed.articles if each["language"]), "")
    times, unread = read_dates([each["published"] for each in feed.articles], language)
    if unread:
        feed.warnings.append(f"Articles whose date cannot be read have none: {len(unread):,}, as {unread[0][:80]!r}.")
    articles = [_tidied(each | {"published": time}, base) for each, time in zip(feed.articles, times, strict=True)]
    if nameless := sum("item_id" not in each for each in articles):
        feed.warnings.append(f"Entries with neither an id nor a link were left out: {nameless:,}.")
    return Feed([each for each in articles if "item_id" in each], feed.warnings, _web_address(url, feed.next_page))


def distinct(articles: Iterable[Article]) -> list[Article]:
    """Each article once, under an id of its own. An article that repeats another's guid gets a suffix to it."""
    found: dict[str, Article] = {}
    ids: dict[tuple[object, ...], str] = {}
    for article in articles:
        guid, url, post_id = article["item_id"], article.get("url"), article.get("post_id")
        mark = post_id or (page_of(url) if url else article.get("title", ""))
        keys = [(guid, mark), (post_id, url or guid, article.get("title"), article.get("published"))]
        item_id = ids.get(keys[0]) or ids.get(keys[1]) or (f"{guid}#{mark}" if guid in found else guid)
        if item_id not in found or WITHHELD in found[item_id]:
            found[item_id] = article | {"item_id": item_id}
        ids |= dict.fromkeys(keys, item_id)
    return list(found.values())


def _tidied(article: Article, base: str) -> Article:
    link = _web_address(base, article["url"])
    url = link and without_tracking(link)
    is_withheld = article.get(WITHHELD) or (article[ORIGIN] == FEED and bool(_PASSWORD_FORM.search(article["text"])))
    images = chain(filter(is_picture, article["image"]), pictures_in(article["text"]), article.pop("icons", ()))
    article |= {
        WITHHELD: is_withheld,
        "item_id": article["item_id"] or url,
        "text": "" if is_withheld else without_shortcodes(article["text"]),
        "title": " ".join(article["title"].split()),
        "authors": author_names(article["authors"]),
        "url": url,
        "image": _web_address(url or base, next(images, None)),
    }
    return {name: value for name, value in article.items() if value} | ({"text": ""} if is_withheld else {})


def _web_address(base: str, link: str | None) -> str | None:
    with suppress(ValueError):
        if link and (url := urljoin(base, link.strip())).lower().startswith(("http://", "https://")):
            return url
    return None


def _limit(entries: Sized) -> None:
    if len(entries) > MAX_ENTRIES:
        raise FeedError(f"it has more than {MAX_ENTRIES:,} entries")


def _escaped(text: str) -> str:
    return html.escape(text, quote=False)


def _xml_feed(root: Element, url: str, post_types: Collection[str]) -> Feed:
    is_atom = etree.QName(root).localname == "feed" if root.tag.startswith("{") else root.tag == "feed"
    if (element := root if is_atom else root.find("{*}channel")) is None:
        raise FeedError(NO_FEED)
    channel = Fields(element)
    # RSS 1.0 has its items beside the channel.
    entries = [Fields(each) for each in channel.all("entry", "item") or root.findall("{*}item")]
    if channel.all("wp:wxr_version") or any(entry.all("wp:status") for entry in entries):
        return _wordpress_export(channel, entries, {"post", *post_types})
    _limit(entries)
    next_page = next(chain(_links(channel, "next"), _links(channel, "prev-archive")), None)
    if url and not next_page and "wordpress" in channel.text("generator").lower():  # Its feeds do not link their pages.
        address = httpx.URL(url)
        page = address.params.get("paged", "")
        next_page = str(address.copy_set_param("paged", int(page) + 1 if page.isdecimal() else 2))
    shared = {
        ORIGIN: FEED,
        "source": channel.text("title"),
        "language": channel.text("language", "dc:language"),
        "authors": _authors(channel),
    }
    site = channel.text("link") or next(_links(channel, "alternate"), "")
    return Feed([_entry(entry, shared, site, is_atom) for entry in entries], next_page=next_page)


def _entry(entry: Fields, shared: Article, site: str, is_atom: bool) -> Article:
    def longest(fields: Fields, *names: str) -> str:
        return max((_as_html(each, is_atom) for each in fields.all(*names)), key=len, default="")

    media = [entry, *map(Fields, entry.all("media:group"))]
    content = longest(entry, "content:encoded", "content", "atom:content")
    summary = longest(entry, "description", "summary", "atom:summary", "dc:description", "itunes:summary")
    caption = max((_escaped(each.text("media:description")) for each in media), key=len)
    terms = entry.all("category", "atom:category", "dc:subject")
    labels = [label for each in terms if (label := each.get("label") or each.get("term") or text_of(each))]
    language = entry.text("dc:language", "language") or _xml_language(entry, "(.|*[local-name()='title'])")
    pictures = _pictures(entry, media)
    return shared | {
        SUMMARY: not content,
        WITHHELD: any(Fields(each).text("draft") == "yes" for each in entry.all("app:control")),
        "item_id": entry.text("guid", "id") or entry.element.get(_RDF_ABOUT),
        "title": longest(entry, "title") or longest(entry, "dc:title"),
        "text": max(content, summary, key=len) or caption,
        "authors": _authors(entry) or shared["authors"],
        "tags": labels,
        "categories": labels,
        "language": language or shared["language"] or _xml_language(entry, "ancestor::*"),
        "published": entry.text(
            *("pubDate", "pubdate", "published", "atom:published", "issued", "dc:issued", "dc:date"),
            *("updated", "atom:updated", "modified", "dc:modified"),
        ),
        "url": _own_address(entry, site),
        "image": [url for url, width in pictures if is_picture(url, width)],
        "icons": [url for url, _ in pictures if is_picture(url)],
    }


def _xml_language(entry: Fields, where: str) -> str:
    return str(entry.element.xpath(f"string({where}/@xml:lang)"))


def _as_html(element: Element, is_atom: bool) -> str:
    if len(element):  # Its markup is not escaped.
        written = etree.tostring(element, encoding="unicode", with_tail=False)
        return f"<div>{written.partition('>')[2].rpartition('<')[0]}</div>"
    text: str = element.text or ""
    return (_escaped(text) if is_atom and "html" not in element.get("type", "") else text).strip()


def _links(fields: Fields, relation: str) -> Iterator[str]:
    """The addresses of Atom's links with this relation, pages first."""
    links = [each for each in fields.all("link", "atom:link") if each.get("rel", "alternate") == relation]
    for link in sorted(links, key=lambda each: "html" not in each.get("type", "html")):
        if href := link.get("href"):
            yield _web_address(link.base or "", href) or href


def _own_address(entry: Fields, site: str) -> str | None:
    """The article's page, and not the link of a proxy that counts clicks on the way there."""
    link = entry.text("feedburner:origLink", "pheedo:origLink", "link") or next(_links(entry, "alternate"), "")
    guids = (text_of(each) for each in entry.all("guid", "id") if each.get("isPermaLink", "").lower() != "false")
    permalink = _web_address("", next(guids, None))
    if permalink and (not link or (entry.all("guid") and host_of(permalink) == host_of(site) != host_of(link) != "")):
        return permalink
    return _web_address(entry.element.base or site, link)


def _authors(fields: Fields) -> list[str]:
    given = fields.all("dc:creator", "author", "atom:author") or fields.all("itunes:author")
    return [Fields(each).text("name") if len(each) else text_of(each) for each in given]


def _pictures(entry: Fields, media: list[Fields]) -> list[tuple[str, int | None]]:
    """The addresses and widths of an entry's images: the full ones and then the thumbnails, each widest first."""

    def is_image(element: Element) -> bool:
        kind = element.get("medium") or element.get("type")
        return bool(kind.startswith("image") if kind else _IMAGE_NAME.search(element.get("url", "")))

    def widest_first(elements: Iterable[Element]) -> list[tuple[str, int | None]]:
        found = [(each.get("url") or each.get("href"), width_of(each)) for each in elements]
        return sorted(found, key=lambda picture: -(picture[1] or 0))

    contents = [each for fields in media for each in fields.all("media:content")]
    enclosures = entry.all("enclosure") + [each for each in entry.all("link") if each.get("rel") == "enclosure"]
    thumbnails = (each for fields in [*media, *map(Fields, contents)] for each in fields.all("media:thumbnail"))
    return widest_first([*filter(is_image, contents + enclosures), *entry.all("itunes:image")]) + widest_first(
        thumbnails
    )


def _wordpress_export(channel: Fields, entries: list[Fields], post_types: Collection[str]) -> Feed:
    """Only the entries of these types, since menus, orders and forms' messages are "published" too."""
    authors = map(Fields, channel.all("wp:author"))
    names = {each.text("author_login"): each.text("author_display_name") for each in authors}
    attachments = {each.text("wp:post_id"): each.text("wp:attachment_url") for each in entries}

    def article(post: Fields) -> Article:
        def terms(domain: str) -> list[str]:
            return [html.unescape(text_of(each)) for each in post.all("category") if each.get("domain") == domain]

        meta = {each.text("meta_key"): each.text("meta_value") for each in map(Fields, post.all("wp:postmeta"))}
        times = (post.text(name) for name in ("wp:post_date_gmt", "wp:post_date"))
        return {
            ORIGIN: EXPORT,
            WITHHELD: (post.text("wp:status"), post.text("wp:post_password")) != ("publish", ""),
            "item_id": post.text("guid"),  # As in the site's feed, which then updates the same items.
            "post_id": post.text("wp:post_id"),
            "title": post.text("title"),
            "text": post.text("content:encoded"),
            "authors": [html.unescape(names.get(login) or login) for login in map(text_of, post.all("dc:creator"))],
            "tags": terms("post_tag"),
            "categories": terms("category"),
            "source": channel.text("title"),
            "language": channel.text("language"),
            "published": next((each for each in times if each and not each.startswith("0000")), ""),
            "url": post.text("link"),
            "image": [attachments.get(meta.get("_thumbnail_id", ""))],
        }

    feed = Feed([article(each) for each in entries if each.text("wp:post_type") in post_types])
    published = Counter(each.text("wp:post_type") for each in entries if each.text("wp:status") == "publish")
    if others := [
        kind for kind, _ in published.most_common() if not (kind in post_types or _INTERNAL_TYPE.match(kind))
    ]:
        counts = ", ".join(f"{kind} ({published[kind]:,})" for kind in others)
        feed.warnings.append(f"Posts of other types were left out: {counts}. To take one: --post-type {others[0]}")
    return feed


class _Author(msgspec.Struct):
    name: str | None = None


class _Attributed(msgspec.Struct):
    title: str | int | float | None = None
    language: str | None = None
    authors: list[_Author | str] | _Author | str | None = None
    author: list[_Author | str] | _Author | str | None = None
    """As version 1.0 has it."""

    @property
    def names(self) -> list[str]:
        given = self.authors or self.author or []
        return [
            each if isinstance(each, str) else each.name or ""
            for each in (given if isinstance(given, list) else [given])
        ]


class _JsonItem(_Attributed):
    id: str | int | float | None = None
    url: str | None = None
    content_html: str | None = None
    content_text: str | None = None
    summary: str | None = None
    image: str | bool | None = None
    banner_image: str | bool | None = None
    date_published: str | int | None = None
    date_modified: str | int | None = None
    tags: list[str | int | None] | str | None = None


class _JsonFeed(_Attributed, kw_only=True):
    version: str
    items: list[_JsonItem]
    home_page_url: str | None = None
    next_url: str | None = None


def _json_feed(text: str) -> Feed:
    try:
        feed = msgspec.json.decode(re.sub(r"[\t\r\n]", " ", text), type=_JsonFeed)  # Templates leave these in strings.
    except (msgspec.DecodeError, RecursionError) as error:
        raise FeedError(f"this is not a well-formed JSON Feed ({error})") from error

    def article(item: _JsonItem) -> Article:
        tags = item.tags.split(",") if isinstance(item.tags, str) else item.tags or []
        labels = [str(each) for each in tags if each]
        return {
            ORIGIN: FEED,
            SUMMARY: not (item.content_html or item.content_text),
            "item_id": "" if item.id is None else str(item.id),
            "title": _escaped(str(item.title or "")),
            "text": item.content_html or _escaped(item.content_text or item.summary or ""),
            "authors": item.names or feed.names,
            "tags": labels,
            "categories": labels,
            "source": feed.title,
            "language": item.language or feed.language,
            "published": str(item.date_published or item.date_modified or ""),
            "url": _web_address(feed.home_page_url or "", item.url) or item.url,
            "image": [each for each in (item.image, item.banner_image) if isinstance(each, str)],
        }

    _limit(feed.items)
    return Feed([article(item) for item in feed.items], next_page=feed.next_url)
