"""Items as TF-IDF vectors of their headlines, in an index that takes new items one at a time."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from suggestry.core.arrays import Indices, Mask, Scores, with_room
from suggestry.core.matrices.tallies import gather, insert, largest, new_table
from suggestry.core.text import ENGLISH, code_of, language_of, stem, telling_words

Profile = tuple[Indices, Scores]
"""Terms, and a row of weights for each: in the newest of some items, and in all of them."""

_MOST_TERMS, _TERMS_FOLLOWED, _VISITS_PER_POSTING = 40, 120, 8
_FUNCTION_WORDS = frozenset(
    """after all any are be because been before between but can could d did do does don had has have he her here him his
    how i if into it its just ll m may me might more most much must my no not now only our out over re s she should so
    some t than that their them then there these they this those too up ve very was we were what when where which while
    who why will without would you your""".split()  # noqa: SIM905 (a list would take a line for each)
)
"""English words that are common in headlines and say nothing of their subject. Other stop lists have their like."""


def headline_codes(item: Mapping[str, Any]) -> list[int]:
    """The terms of an item's title and tags, and its authors, each once."""
    language = language_of(item["language"])
    words = telling_words(" ".join([item["title"] or "", *(item["tags"] or ())]), language)
    terms = [stem(word, language) for word in words if language != ENGLISH or word not in _FUNCTION_WORDS]
    return sorted({code_of(term) for term in (*terms[:_MOST_TERMS], *(item["authors"] or ())[:5])})


class TermIndex:
    """A term's rarity is fixed when the index is made, so that a later item changes no earlier likeness.

    `_cells` has a row for each term of each item: the term, and the bits of its weight. `_postings` has the same cells
    in a chain for each term, newest item first: the item, the bits of the weight, and the next row.
    """

    def __init__(self, starts: NDArray[np.int64], codes: NDArray[np.uint32], order: Indices) -> None:
        """Item i has the distinct terms `codes[starts[i] : starts[i + 1]]`. `order` has the items, oldest first."""
        self._codes, terms, counts = np.unique(codes, return_inverse=True, return_counts=True)
        self._new_terms: dict[int, int] = {}
        self._rarest = np.log(len(starts) + 1.0)
        self._rarity = self._rarest - np.log(counts + 1.0)
        self._spans = np.stack([starts[:-1], starts[1:]], axis=1)
        owners = np.repeat(np.arange(len(order)), np.diff(starts))
        weights = self._rarity[terms]
        weights = (weights / np.sqrt(np.bincount(owners, weights**2)[owners])).astype(np.float32).view(np.int32)
        self._cells = np.stack([terms, weights], axis=1).astype(np.int32)
        by_term = np.lexsort((order.argsort()[owners], terms))
        following = np.where(np.diff(terms[by_term], prepend=-1) > 0, -1, np.arange(len(terms)) - 1)
        self._postings = np.stack([owners[by_term], weights[by_term], following], axis=1).astype(np.int32)
        self._scratch = np.zeros((len(counts), 2), np.float32)
        """A row for each term, all zero between calls."""
        self._heads, self._used = (counts.cumsum() - 1).astype(np.int32), len(terms)

    def make_room(self, items: int) -> None:
        self._spans = with_room(self._spans, items)

    def put(self, item: int, codes: Sequence[int]) -> None:
        """Set an item's terms. Postings of its earlier ones stay, which only makes it a candidate more often."""
        terms = np.array([self._term(code) for code in codes], np.int32)
        weights = np.array([self._rarity[term] if term < len(self._rarity) else self._rarest for term in terms])
        weights = (weights / (np.linalg.norm(weights) or 1)).astype(np.float32).view(np.int32)
        start, self._used = self._used, self._used + len(terms)
        self._cells, self._postings = with_room(self._cells, self._used), with_room(self._postings, self._used)
        self._heads = with_room(self._heads, len(self._codes) + len(self._new_terms), -1)
        self._scratch = with_room(self._scratch, len(self._heads))
        self._spans[item] = start, self._used
        self._cells[start : self._used] = np.stack([terms, weights], axis=1)
        self._postings[start : self._used] = np.stack([np.full(len(terms), item), weights, self._heads[terms]], axis=1)
        self._heads[terms] = np.arange(start, self._used)

    def profile(self, items: Indices) -> Profile:
        """The sum of the vectors of some items, which come newest first."""
        return _profile(self._spans, self._cells, items)

    def cosines(self, profile: Profile, items: Indices) -> Scores:
        """A row for each item: its cosine with the profile's newest item, and with their sum."""
        return _cosines(self._spans, self._cells, self._scratch, *profile, items)

    def pair_cosines(self, items: Indices, others: Indices) -> Scores:
        """The cosine of each item with the other at its place."""
        return _pair_cosines(self._spans, self._cells, items, others)

    def nearest(self, profile: Profile, eligible: Mask, count: int, postings: int) -> Indices:
        """Eligible items near a profile, from about so many postings of its weightiest terms."""
        return _nearest(self._postings, self._heads, *profile, eligible, count, postings)

    def _term(self, code: int) -> int:
        place = int(self._codes.searchsorted(np.uint32(code)))
        if place < len(self._codes) and self._codes[place] == code:
            return place
        return self._new_terms.setdefault(code, len(self._codes) + len(self._new_terms))


@njit(cache=True)
def _profile(spans: NDArray[np.int64], cells: Indices, items: Indices) -> Profile:
    values, most = cells.view(np.float32), 0
    for item in items:
        most += spans[item, 1] - spans[item, 0]
    table, terms = new_table(most)
    weights, found = np.zeros((most, 2), np.float32), 0
    for place, item in enumerate(items):
        for cell in range(spans[item, 0], spans[item, 1]):
            at, found = insert(table, terms, found, cells[cell, 0])
            weights[at, 0] += values[cell, 1] * (place == 0)
            weights[at, 1] += values[cell, 1]
    squares = np.float32(0)
    for row in range(found):
        squares += weights[row, 1] * weights[row, 1]
    for row in range(found):
        weights[row, 1] /= np.sqrt(squares)
    return terms[:found], weights[:found]


@njit(cache=True)
def _cosines(
    spans: NDArray[np.int64], cells: Indices, scratch: Scores, terms: Indices, weights: Scores, items: Indices
) -> Scores:
    values, found = cells.view(np.float32), np.zeros((len(items), 2), np.float32)
    for at, term in enumerate(terms):
        scratch[term, 0], scratch[term, 1] = weights[at, 0], weights[at, 1]
    for each in range(len(items) if len(terms) else 0):
        newest = summed = np.float32(0)
        for cell in range(np.uint64(spans[items[each], 0]), np.uint64(spans[items[each], 1])):
            newest += scratch[np.uint32(cells[cell, 0]), 0] * values[cell, 1]
            summed += scratch[np.uint32(cells[cell, 0]), 1] * values[cell, 1]
        found[each, 0], found[each, 1] = newest, summed
    for term in terms:
        scratch[term, 0] = scratch[term, 1] = 0
    return found


@njit(cache=True)
def _pair_cosines(spans: NDArray[np.int64], cells: Indices, items: Indices, others: Indices) -> Scores:
    values, found = cells.view(np.float32), np.zeros(len(items), np.float32)
    for each in range(len(items)):
        for cell in range(spans[items[each], 0], spans[items[each], 1]):
            for other in range(spans[others[each], 0], spans[others[each], 1]):
                found[each] += values[cell, 1] * values[other, 1] * (cells[cell, 0] == cells[other, 0])
    return found


@njit(cache=True)
def _nearest(
    postings: Indices, heads: Indices, terms: Indices, weights: Scores, eligible: Mask, count: int, budget: int
) -> Indices:
    values, both = postings.view(np.float32), np.empty(len(terms), np.float32)
    for at in range(len(terms)):
        both[at] = weights[at, 0] * np.float32(0.2) + weights[at, 1]
    followed = largest(both, min(budget // 12, _TERMS_FOLLOWED))
    table, items = new_table(budget)
    scores, found = np.zeros(budget, np.float32), 0
    for place, term in enumerate(followed):
        # The weightiest terms may take more than an even share, and what a rare term leaves goes to the rest.
        share, row = min(budget, max(budget // min(len(followed) - place, 6), 1)), heads[terms[term]]
        for _ in range(_VISITS_PER_POSTING * share):
            if row < 0 or not share:
                break
            if eligible[postings[row, 0]]:
                tally, found = insert(table, items, found, postings[row, 0])
                scores[tally] += both[term] * values[row, 1]
                share, budget = share - 1, budget - 1
            row = postings[row, 2]
    return gather(items, largest(scores[:found], count))
