"""Text processing: the one tokenizer, and stable hashes of ids."""

import re
import unicodedata
from functools import cache, lru_cache
from hashlib import blake2b
from zlib import crc32

from anyascii import anyascii
from icu4py.breakers import WordBreaker
from Stemmer import Stemmer
from stop_words import LANGUAGE_MAPPING, get_stop_words

ENGLISH = "en"
_ENGLISH_STOP_WORDS = frozenset(
    {"a", "about", "an", "and", "as", "at", "by", "for", "from", "in", "is", "of", "on", "or", "the", "to", "with"}
)
"""Our own short list, because the `stop_words` package also drops topical words such as "research" and "world"."""
_SAME_AS = {"nb": "no", "nn": "no"}
_JOINERS = re.compile("[_'\u2019.,:;]")
"""Punctuation to split words at. ICU alone would keep "l'eau" and "node.js" as single words."""
_LATIN = re.compile("[0-9a-z\u00df-\u036f\u1e00-\u1eff]+")
_OPTIONAL_MARKS = re.compile("[\u00ad\u0300-\u0305\u0307-\u036f\u0591-\u05c7\u0640\u064b-\u065f\u0670]")
"""Accents, and the vowel points of Hebrew and Arabic. The breve stays, since it makes another letter in Cyrillic."""
_HANGUL = re.compile("[\uac00-\ud7a3]{3,}")


@lru_cache(maxsize=1_000)
def language_of(tag: str | None) -> str:
    """The language whose rules apply to text with this BCP 47 tag. Text with none is taken for English.

    >>> language_of("pt-BR"), language_of(None)
    ('pt', 'en')
    """
    found = re.match("[a-z]{2,3}(?![a-z])", (tag or "").lower())
    return _SAME_AS.get(found[0], found[0]) if found else ENGLISH


def words(text: str) -> list[str]:
    """Split a text into lower-case words. ICU's dictionaries segment the scripts that have no spaces.

    Korean joins its particles to its words, so it is taken in overlapping pairs of syllables.

    >>> words("Über_Zellen: 上海地铁 서울에서")
    ['über', 'zellen', '上海', '地铁', '서울', '울에', '에서']
    """
    plain = _HANGUL.sub(_in_pairs, _JOINERS.sub(" ", unicodedata.normalize("NFKC", text).lower()))
    return [word for word in WordBreaker(plain, "") if word[0].isalnum()]


def search_terms(text: str, language: str = ENGLISH) -> list[str]:
    """The stems of a query or of an item, without case or accents.

    >>> search_terms('"Neural Networks" OR straße'), search_terms("Häuser", "de")
    (['neural', 'network', 'or', 'strass'], ['haus'])
    """
    return [stem(word, language) for word in words(text)]


def telling_words(text: str, language: str = ENGLISH) -> list[str]:
    """The words of a text, without its language's stop words."""
    stop_words = _stop_words(language)
    return [word for word in words(text) if word not in stop_words]


def telling_terms(text: str, language: str = ENGLISH) -> list[str]:
    """
    >>> telling_terms("The ethics of care")
    ['ethic', 'care']
    """
    return [stem(word, language) for word in telling_words(text, language)]


@lru_cache(maxsize=100_000)
def stem(word: str, language: str) -> str:
    """A word's stem. Accents are removed first, so that a word typed without them gets the same stem.

    Stemmers expect accented endings and miss some without them, so languages other than English are stemmed twice.

    >>> {stem(word, "pt") for word in ("eleição", "eleições", "eleicoes")}
    {'eleic'}
    """
    plain = without_accents(word.casefold())
    try:
        stemmer = Stemmer(language, 0)  # One stemmer must not be shared between threads.
    except KeyError:
        return plain
    once = stemmer.stemWord(plain)
    return str(once if language == ENGLISH else stemmer.stemWord(once)) or plain


def without_accents(word: str) -> str:
    bare = unicodedata.normalize("NFC", _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFD", word)))
    return (anyascii(bare).lower() if _LATIN.fullmatch(bare) else bare) or word


def _in_pairs(run: re.Match[str]) -> str:
    return " ".join(run[0][start : start + 2] for start in range(len(run[0]) - 1))


@cache
def _stop_words(language: str) -> frozenset[str]:
    if language == ENGLISH:
        return _ENGLISH_STOP_WORDS
    name = "nb" if language == "no" else language
    return frozenset(get_stop_words(name) if name in LANGUAGE_MAPPING else ())


def code_of(text: str) -> int:
    """A stable 32-bit hash of a text, for seeds and indexes. Collisions are to be expected."""
    return crc32(text.encode(errors="replace"))


@lru_cache(maxsize=50_000)
def key_of(text: str) -> int:
    """A stable 64-bit hash that can identify a text. Its low 32 bits are `code_of(text)`, which indexes are keyed by.

    >>> code_of("plumless") == code_of("buckeroo"), key_of("plumless") == key_of("buckeroo")
    (True, False)
    """
    high = int.from_bytes(blake2b(text.encode(errors="replace"), digest_size=4).digest(), "little")
    return high << 32 | code_of(text)
