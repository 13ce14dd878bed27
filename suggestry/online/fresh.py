"""Search over the items that have been put since the release, which its index knows nothing of."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator


class FreshIndex:
    def __init__(self) -> None:
        self._terms: dict[int, set[str]] = {}
        self._items: dict[str, set[int]] = defaultdict(set)

    def __bool__(self) -> bool:
        return bool(self._terms)

    def __contains__(self, item: int) -> bool:
        return item in self._terms

    def __iter__(self) -> Iterator[int]:
        return iter(self._terms)

    def put(self, item: int, terms: Iterable[str]) -> None:
        for term in self._terms.get(item, ()):
            self._items[term].discard(item)
        self._terms[item] = set(terms)
        for term in self._terms[item]:
            self._items[term].add(item)

    def match(self, terms: Iterable[str], at_least: float) -> dict[int, float]:
        """The items that have at least this share of the terms, with that share.

        So few items cannot say which terms are rare, so a term weighs its length squared: "of" is next to nothing.
        """
        weights = {term: len(term.encode()) ** 2 for term in terms}
        total, shares = sum(weights.values()), Counter[int]()
        unmatched = total
        for term in sorted(weights, key=weights.__getitem__, reverse=True):
            having = self._items.get(term, set())
            # Once the lighter terms could not make a match by themselves, their many items need not be visited.
            for item in having if unmatched >= at_least * total else having & shares.keys():
                shares[item] += weights[term]
            unmatched -= weights[term]
        return {item: share / total for item, share in shares.items() if share >= at_least * total}
