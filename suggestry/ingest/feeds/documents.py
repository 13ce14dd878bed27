"""A feed's bytes as text and as an XML tree, with the flaws mended that feed readers forgive."""

import codecs
import html
import re
from collections import defaultdict
from functools import lru_cache
from html.entities import html5
from typing import Any

from lxml import etree
from w3lib.encoding import html_body_declared_encoding, read_bom

Element = Any
NO_FEED = "this is not RSS, Atom, JSON Feed or a WordPress export"
MAX_TAGS = 2_000_000

_BLANKS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\xa0\ufffe\uffff]")
_ROOT = re.compile(r"<(?:\w+:)?(rss|feed|RDF|html)[\s>]|<!DOCTYPE (html)", re.IGNORECASE)
_FLAW = re.compile(
    r"(?P<literal><!\[CDATA\[.*?(?:\]\]>|\Z)|<!--.*?(?:-->|\Z))"
    r"|<(?P<void>(?:br|hr|img)(?:\s[^<>]*)?)(?<!/)>(?!</(?:br|hr|img)>)"
    r"|&(?!(?:amp|lt|gt|quot|apos);)(?P<entity>(?:#[0-9]{1,8}|#[xX][0-9a-fA-F]{1,8}|[a-zA-Z0-9]{1,32});)?"
    r"|<(?![^\W\d]|[/!?])",
    re.DOTALL,
)
_PREFIXES = {
    "www.w3.org/2005/atom": "atom",
    "www.w3.org/2007/app": "app",
    "purl.org/dc/": "dc",
    "purl.org/rss/1.0/modules/content": "content",
    "search.yahoo.com/mrss": "media",
    "/excerpt": "excerpt",
    "wordpress.org/export": "wp",
}
"""The usual prefix of a namespace, by a part of its address. Any other keeps the prefix that the feed gives it."""


def _as_cp1252(error: UnicodeError) -> tuple[str, int]:
    """Read the bytes that a feed's encoding lacks as Windows-1252, from which such text is nearly always pasted."""
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("as_cp1252", _as_cp1252)


class FeedError(Exception):
    """A feed cannot be read. The message is the cause, which the caller prints after the feed's name."""


def as_text(content: bytes) -> str:
    """A feed's text, in the encoding that it declares, with spaces for control characters and no-break spaces."""
    encoding = read_bom(content)[0] or html_body_declared_encoding(content[:1000].lstrip()[:100]) or "utf-8"
    return _BLANKS.sub(" ", content.decode(encoding, "as_cp1252").removeprefix("\ufeff"))


def is_web_page(content: bytes) -> bool:
    """Whether a download is HTML, whatever its Content-Type, under which many feeds are served too."""
    start = _ROOT.search(text := as_text(content))
    return bool(start and (start[1] or start[2]).lower() == "html" and not text.lstrip().startswith("{"))


def as_tree(text: str, url: str) -> Element:
    """The root of an XML feed. What stands before or after it, such as a warning from PHP, is ignored."""
    if not (start := _ROOT.search(text)):
        raise FeedError(NO_FEED)
    if (start[1] or start[2]).lower() == "html":
        raise FeedError(f"{NO_FEED}, but a web page")
    prolog = text[: start.start()]
    if "<!ENTITY" in prolog:
        raise FeedError("it defines XML entities, which a feed may not")
    if url and text.count("<") > MAX_TAGS:
        raise FeedError(f"it has more than {MAX_TAGS:,} tags, the limit for a URL")
    mended = "\n" * prolog.count("\n") + _FLAW.sub(_mended, text[start.start() :])  # Errors keep their line numbers.
    parser = etree.XMLParser(recover=True, resolve_entities=False, remove_comments=True, remove_pis=True)
    root = etree.fromstring(mended, parser, base_url=url)
    # The parser recovers from anything, but after a fatal error it may have lost or mixed up articles.
    for error in parser.error_log.filter_from_fatals():
        if error.type_name != "ERR_DOCUMENT_END":
            raise FeedError(f"this is not well-formed XML (line {error.line}: {error.message.partition(', use')[0]})")
    return root


def _mended(flaw: re.Match[str]) -> str:
    """Well-formed XML in place of an HTML tag that is never closed, an HTML entity, or a bare `&` or `<`."""
    if flaw["literal"]:
        return flaw[0]
    if flaw["void"]:
        return f"<{flaw['void']}/>"
    is_known = (entity := flaw["entity"] or "") in html5 or entity.startswith("#")
    return html.escape(_BLANKS.sub(" ", html.unescape(flaw[0]) or " ") if is_known else flaw[0])


class Fields:
    """An element's own children, by names such as `title` and `dc:creator`."""

    def __init__(self, element: Element) -> None:
        self.element = element
        self._children: dict[str, list[Element]] = defaultdict(list)
        namespace = element.tag.rpartition("}")[0]
        for child in element:
            self._children[_name(child.tag, child.prefix, namespace)].append(child)

    def all(self, *names: str) -> list[Element]:
        return [child for name in names for child in self._children.get(name, ())]

    def text(self, *names: str) -> str:
        """The first of these children's texts that is not blank."""
        return next(filter(None, map(text_of, self.all(*names))), "")


@lru_cache(1_000)
def _name(tag: str, prefix: str | None, own_namespace: str) -> str:
    """A child's name. It has no prefix if it is in its parent's namespace."""
    namespace, _, name = tag.rpartition("}")
    usual = (each for part, each in _PREFIXES.items() if part in namespace.lower())
    return name if namespace in (own_namespace, "") else f"{next(usual, prefix)}:{name}"


def text_of(element: Element) -> str:
    return "".join(element.itertext()).strip()
