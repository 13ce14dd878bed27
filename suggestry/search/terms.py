"""The terms that an item is found by, and those that a query looks for."""

from collections.abc import Collection, Mapping
from typing import Any

from suggestry.core.text import language_of, search_terms, telling_terms

SEARCHED = ("title", "tags", "categories", "authors", "source", "text")
_TITLE_WEIGHT = 3
_TEXT_CHARACTERS = 20_000
_INTEREST_CHARACTERS = 200

Hits = list[tuple[str, float]]
"""Item ids with their BM25 scores or cosines, best first."""
Term = tuple[str, str]
"""A language, and a stem in it."""


def item_terms(item: Mapping[str, Any], columns: Collection[str] = SEARCHED) -> list[Term]:
    language = language_of(item["language"])
    return [(language, term) for term in stems(item, columns)]


def query_terms(text: str, language: str, *, is_interest: bool) -> list[str]:
    """A query's terms in one language. Its own language is unknown, so callers try each language of the catalogue."""
    return telling_terms(text[:_INTEREST_CHARACTERS], language) if is_interest else search_terms(text, language)


def stems(item: Mapping[str, Any], columns: Collection[str]) -> list[str]:
    def terms(name: str) -> list[str]:
        text = value[:_TEXT_CHARACTERS] if isinstance(value := item[name], str) else " ".join(value)
        return search_terms(text, language_of(item["language"])) * (_TITLE_WEIGHT if name == "title" else 1)

    return [term for name in columns if item[name] for term in terms(name)]
