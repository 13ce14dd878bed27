"""Near-duplicate titles, as when one story is syndicated, shared twice, or given its site's name as a suffix."""

from functools import lru_cache

from suggestry.core.text import telling_terms

_LEAST_OVERLAP = 0.8


@lru_cache(maxsize=10_000)
def title_terms(title: str) -> frozenset[str]:
    """None for a title of one word, which says too little to be taken for another."""
    terms = frozenset(telling_terms(title[:300]))
    return terms if len(terms) > 1 else frozenset()


class Titles:
    """Some titles. Two are near-duplicates if four in five of their terms are in both, unless their numbers differ.

    >>> titles = Titles()
    >>> titles.add(title_terms("Five ways to keep bees in 2024"))
    >>> [titles.has(title_terms(each)) for each in ("Five Ways to Keep Bees in 2024 | Hive", "Ways to keep ants")]
    [True, False]
    """

    def __init__(self) -> None:
        self._titles: list[frozenset[str]] = []
        self._terms: set[str] = set()

    def add(self, title: frozenset[str]) -> None:
        self._titles.append(title)
        self._terms |= title

    def has(self, title: frozenset[str]) -> bool:
        needed = _LEAST_OVERLAP * len(title)
        if not title or len(title & self._terms) < needed:
            return False
        return any(_are_alike(title, other) for other in self._titles if len(title & other) >= needed)


def _are_alike(one: frozenset[str], other: frozenset[str]) -> bool:
    if len(one & other) < _LEAST_OVERLAP * len(one | other):
        return False
    return not (any(map(str.isdigit, one - other)) and any(map(str.isdigit, other - one)))
