"""Near-duplicate titles, as when one story is syndicated, shared twice, or given its site's name as a suffix."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from suggestry.core.text import code_of, telling_terms

_LEAST_OVERLAP = 0.8


class Title(NamedTuple):
    terms: frozenset[str]
    """Empty for a title of one term, which is too short to be called a duplicate."""
    signature: int
    """A bit for each term. Two titles differ in at least as many terms as their signatures do in bits."""
    slack: int
    """The most terms in which a near-duplicate can differ."""


@lru_cache(maxsize=10_000)
def title_of(text: str) -> Title:
    terms = frozenset(telling_terms(text[:300]))
    signature = sum({1 << code_of(term) % 60 for term in terms})
    return Title(terms, signature, round(len(terms) / _LEAST_OVERLAP) - len(terms)) if len(terms) > 1 else _UNTITLED


_UNTITLED = Title(frozenset(), 0, -1)


def is_among(title: Title, others: Iterable[Title]) -> bool:
    """Whether a title nearly duplicates one of the others: they share 80% of their terms, and no numbers conflict.

    >>> others = [title_of("Five ways to keep bees in 2024")]
    >>> [is_among(title_of(each), others) for each in ("Five Ways to Keep Bees in 2024 | Hive", "Ways to keep ants")]
    [True, False]
    """
    terms, signature, slack = title
    for other_terms, other_signature, _ in others:
        if (signature ^ other_signature).bit_count() <= slack and _are_alike(terms, other_terms):
            return True
    return False


def _are_alike(one: frozenset[str], other: frozenset[str]) -> bool:
    if len(one & other) < _LEAST_OVERLAP * len(one | other):
        return False
    return not (any(map(str.isdigit, one - other)) and any(map(str.isdigit, other - one)))
