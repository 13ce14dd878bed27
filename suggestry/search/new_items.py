"""An in-memory index of the items added or changed since the release, which the release's own index lacks."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from suggestry.search.terms import Term, query_terms

_OUTSIDE_THE_HEADLINE = 0.6
"""The weight of a term that is only in an item's body, against 1 for a term of its headline."""


class FreshIndex:
    def __init__(self) -> None:
        self._terms: dict[int, set[Term]] = {}
        self._items: dict[Term, dict[int, float]] = defaultdict(dict)
        self._languages: set[str] = set()
        self.revision = 0

    def __bool__(self) -> bool:
        return bool(self._terms)

    def __contains__(self, item: int) -> bool:
        return item in self._terms

    def __iter__(self) -> Iterator[int]:
        return iter(self._terms)

    def put(self, item: int, headline: Iterable[Term], terms: Iterable[Term]) -> None:
        for term in self._terms.get(item, ()):
            del self._items[term][item]
        strengths = dict.fromkeys(terms, _OUTSIDE_THE_HEADLINE) | dict.fromkeys(headline, 1.0)
        self._terms[item] = set(strengths)
        self._languages.update(language for language, _ in strengths)
        self.revision += 1
        for term, strength in strengths.items():
            self._items[term][item] = strength

    def with_all(self, interest: str) -> set[int]:
        found = set[int]()
        for terms in self._terms_by_language(interest, is_interest=True):
            rarest, *others = sorted((self._items.get(term, {}) for term in terms), key=len)
            found.update(item for item in rarest if all(item in having for having in others))
        return found

    def match(self, text: str, at_least: float) -> dict[int, float]:
        readings = self._terms_by_language(text, is_interest=False)
        return {item: share for terms in readings for item, share in self._shares(terms, at_least).items()}

    def _terms_by_language(self, text: str, *, is_interest: bool) -> Iterator[list[Term]]:
        for language in self._languages:
            if terms := query_terms(text, language, is_interest=is_interest):
                yield [(language, term) for term in terms]

    def _shares(self, terms: Iterable[Term], at_least: float) -> dict[int, float]:
        """The items that have at least this share of the terms, with that share.

        There are too few items here to estimate IDF, so a term's weight is its length squared, and "of" counts for
        little.
        """
        weights = {term: len(term[1].encode()) ** 2 for term in terms}
        total, shares = sum(weights.values()), defaultdict[int, float](float)
        unmatched = total
        for term in sorted(weights, key=weights.__getitem__, reverse=True):
            having = self._items.get(term, {})
            # When the remaining terms cannot reach the threshold alone, only items that already have a score are
            # visited.
            for item in having if unmatched >= at_least * total else having.keys() & shares.keys():
                shares[item] += weights[term] * having[item]
            unmatched -= weights[term]
        return {item: share / total for item, share in shares.items() if share >= at_least * total}
