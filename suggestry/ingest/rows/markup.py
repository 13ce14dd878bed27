"""HTML as plain text."""

import html
import re

import polars as pl
from selectolax.lexbor import LexborHTMLParser

MAX_TAGS = 50_000
"""Parsing takes time with the square of the depth."""

# Text such as `x<y and y>z` or `vector<int>` has none of these, and a parser would eat it.
_MARKUP = r"(?i)</[a-z][\w:-]*\s*>|<!--|<(?:br|hr|p)\s*/?>|<[a-z]+\s+[\w-]+=[\"'][^<>]*>"
_ENTITY = r"&#?\w+;"
_UNSEEN = ["script", "style", "template", "noscript", "head", "svg", "iframe"]
_BLOCKS = "p,div,br,hr,li,dt,dd,tr,td,th,h1,h2,h3,h4,h5,h6,blockquote,pre,figure,figcaption,section,article,summary"


def plain_texts(texts: pl.Series) -> pl.Series:
    """Each text without its markup and entities, or null if it has too many tags."""
    are_html = texts.str.contains(_MARKUP)
    if not (are_html.any() or texts.str.contains(_ENTITY).any()):
        return texts
    plain = [
        _text_of(text) if is_html else text and _unescaped(text) for text, is_html in zip(texts, are_html, strict=True)
    ]
    return pl.Series(texts.name, plain, pl.String)


def _unescaped(text: str) -> str:
    """Only whole entities, since `&copy=1` in plain text is none."""
    return re.sub(_ENTITY, lambda entity: html.unescape(entity[0]) if len(entity[0]) < 40 else entity[0], text)


def _text_of(markup: str) -> str | None:
    if markup.count("<") > MAX_TAGS:
        return None
    page = LexborHTMLParser(markup)
    page.strip_tags(_UNSEEN)
    for block in page.css(_BLOCKS):
        block.insert_before(" ")
        block.insert_after(" ")
    return " ".join(page.text().split())
