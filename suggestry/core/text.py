"""Text processing: tokens and stems without case or accents, and stable hashes of ids."""

import re
import unicodedata
from functools import lru_cache
from hashlib import blake2b
from zlib import crc32

import polars as pl
from Stemmer import Stemmer

_ACCENTS = "[\u0300-\u036f]"
_SPACELESS = "[\u3040-\u30ff\u3400-\u9fff]"
"""Chinese and Japanese have no spaces, so search takes each character for a word."""
STOP_WORDS = frozenset(
    {"a", "about", "an", "and", "as", "at", "by", "for", "from", "in", "is", "of", "on", "or", "the", "to", "with"}
)
_INTEREST_CHARACTERS = 200


def words(text: pl.Expr) -> pl.Expr:
    """
    >>> pl.select(words(pl.lit("Über_Zellen: a Café"))).item().to_list()
    ['uber', 'zellen', 'cafe']
    """
    plain = text.str.normalize("NFKD").str.replace_all(_ACCENTS, "").str.to_lowercase()
    return plain.str.extract_all(r"[\p{L}\p{M}\p{N}]{2,}")


def search_terms(text: str) -> list[str]:
    """The stemmed terms of a query, or of an item.

    >>> search_terms('"Neural Networks" OR straße')
    ['neural', 'network', 'or', 'strass']
    """
    plain = re.sub(_ACCENTS, "", unicodedata.normalize("NFKD", text).casefold())
    return [_stem(word) for word in re.findall(rf"{_SPACELESS}|(?:(?!{_SPACELESS})[^\W_])+", plain)]


def telling_terms(text: str) -> list[str]:
    """The search terms of a text, without the words that would match anything."""
    return [term for term in search_terms(text) if term not in STOP_WORDS]


def interest_terms(interest: str) -> list[str]:
    """An interest's search terms, without stop words.

    >>> interest_terms("The ethics of care")
    ['ethic', 'care']
    """
    return telling_terms(interest[:_INTEREST_CHARACTERS])


@lru_cache(maxsize=100_000)
def _stem(word: str) -> str:
    return str(Stemmer("english", 0).stemWord(word))  # One stemmer must not be shared between threads.


def code_of(text: str) -> int:
    """A number for a text that is the same in every release, to seed or index by. Two texts may well share one."""
    return crc32(text.encode(errors="replace"))


@lru_cache(maxsize=50_000)
def key_of(text: str) -> int:
    """A 64-bit number that can stand for a text. Its low half is `code_of` the text, so an index can find it.

    >>> code_of("plumless") == code_of("buckeroo"), key_of("plumless") == key_of("buckeroo")
    (True, False)
    """
    high = int.from_bytes(blake2b(text.encode(errors="replace"), digest_size=4).digest(), "little")
    return high << 32 | code_of(text)
