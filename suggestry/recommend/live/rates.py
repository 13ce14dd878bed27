"""Each item's click rate and finish rate: what it got, over what an average item would have got in its place.

The chance of a click is taken to be a product of factors: one for the item, and one for each thing about the
impression, such as its position. Every factor is its clicks over the clicks that all the other factors led one to
expect, with a Gamma prior around 1. So an item gains nothing from being shown first, or under articles like itself.

A reader counts once for each item: their first impression of it, their first click and their first finish.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numba import njit
from numpy.typing import NDArray

from suggestry.core.arrays import Floats, Indices, Mask, Scores, with_room
from suggestry.recommend.activity.heat import Interactions
from suggestry.recommend.live.catalogue import Catalogue

SHOWN, CLICKED, OPENED, FINISHED = 1, 2, 4, 8
"""The kinds of act, as flags. One read may be a click, an opening and a finish at once."""


class Acts(NamedTuple):
    """What users did with items, oldest first. The last four arrays matter only where an item was shown."""

    kinds: Indices
    users: Indices
    items: Indices
    times: Floats
    pages: Indices
    """The item that the user was at, or -1."""
    positions: Indices
    """From 1, or 0 if it is not known."""
    clients: NDArray[np.uint32]
    """The `code_of` each client's name."""


_CLICKS, _EXPECTED_CLICKS, _FINISHES, _EXPECTED_FINISHES = range(4)
"""The columns of an item's row. A factor's row has the first two."""
PRIOR_CLICKS, _PRIOR_FINISHES, _CONTEXT_PRIOR = 3.0, 2.0, 20.0
"""The priors' strengths, in expected clicks or finishes."""
_USUAL_CLICK_RATE = 0.03
"""Only a starting point, which the factor for the whole site corrects."""
_MOST_RATE = 6.0
"""Clicks or finishes beyond this many times the expected ones wait for more evidence, so a few ids raise no item."""
_ITEM_MEMORY, _CONTEXT_MEMORY, _OPENINGS_REMEMBERED = 200.0, 1_000.0, 500.0
"""Counts are scaled down to stay within these, so that rates follow a change."""
_CLICKS_TO_EXPLORE = 50

_POSITIONS = np.array([1, 2, 3, 4, 5, 6, 8, 11, 16, 26])
_COSINES = np.array([0.05, 0.15, 0.3])
_AGES = 3600 * 2.0 ** np.arange(1, 12)
"""The bounds of the bins."""
_FACTORS, _BINS = 5, 64
"""The site, the client, the position, the likeness to the page, and the item's age."""
_SLOTS = 1 << 19
"""Pairs of a user and an item are remembered in a table of this size, where a new pair may take an old one's slot."""


class Rates:
    """It takes 8 MB, and 32 bytes an item. It knows users by number alone."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._items, self._factors = np.zeros((catalogue.room, 4)), np.zeros((_FACTORS, _BINS, 2))
        self._site = np.zeros(3)
        """The site's recent finishes and openings, and all its counted clicks."""
        self._pairs, self._notes = np.zeros(_SLOTS, np.int64), np.zeros((_SLOTS, 8), np.uint8)
        """For each slot its pair, the kinds of act that have been counted, and the bins of the counted impression."""
        self._pending: list[tuple[float, ...]] = []

    @property
    def has_impressions(self) -> bool:
        return bool(self._factors.item(0, 0, _EXPECTED_CLICKS))

    @property
    def exploration(self) -> float:
        """From 0 toward 1 as clicks are counted. Until they are, there is nothing to be learnt by exploring."""
        clicks: float = self._site.item(2)
        return clicks / (clicks + _CLICKS_TO_EXPLORE)

    def record(
        self, kinds: int, user: int, item: int, time: float, page: int = -1, position: int = 0, client: int = 0
    ) -> None:
        """Queue one row of `Acts` until `flush`."""
        self._pending.append((kinds, user, item, time, page, position, client))

    def flush(self) -> None:
        self._items = with_room(self._items, self._catalogue.room)
        if self._pending:
            columns, self._pending = np.array(self._pending).T, []
            self._add(Acts._make(each.astype(kind) for each, kind in zip(columns, _TYPES, strict=True)))

    def recall(self, reads: Interactions, is_finish: Mask, feedback: pa.Table) -> None:
        """Begin with a release's latest reads, and its table of impressions and clicks."""
        kinds, unused = (OPENED * reads.is_first + FINISHED * is_finish).astype(np.int32), np.zeros_like(reads.items)
        self._add(Acts(kinds, reads.users, reads.items, reads.times, unused - 1, unused, unused.astype(np.uint32)))
        kinds = np.where(feedback["is_click"], CLICKED, SHOWN).astype(np.int32)
        names = ("user", "item", "moment", "page", "position", "client")
        self._add(Acts(kinds, *(np.array(feedback[name]) for name in names)))

    def _add(self, acts: Acts) -> None:
        facts, pages = self._catalogue.facts, np.where(acts.pages < 0, acts.items, acts.pages)
        cosines = self._catalogue.headlines.pair_cosines(acts.items, pages)
        bins = _bins(acts, cosines, facts.groups["categories"].firsts, facts.appeared)
        _add(self._items, self._factors, self._site, self._pairs, self._notes, acts, bins)

    def of(self, items: Indices) -> Scores:
        """Three rows: the logarithm of each item's click rate, its variance, and the logarithm of its finish rate."""
        return _rates_of(self._items, items)


_TYPES = (np.int32, np.int32, np.int32, np.float64, np.int32, np.int32, np.uint32)


@njit(cache=True)
def _bins(acts: Acts, cosines: Scores, sections: NDArray[np.uint64], appeared: Floats) -> NDArray[np.uint8]:
    """Each act's bin in each factor."""
    bins = np.zeros((len(acts.items), _FACTORS), np.uint8)
    for each, item in enumerate(acts.items):
        page = acts.pages[each]
        bins[each, 1] = acts.clients[each] % _BINS
        bins[each, 2] = _bin(_POSITIONS, acts.positions[each])
        if page >= 0:
            shares_section = sections[item] != 0 and sections[item] == sections[page]
            bins[each, 3] = 1 + 2 * _bin(_COSINES, cosines[each]) + shares_section
        if not np.isnan(appeared[item]):
            bins[each, 4] = 1 + _bin(_AGES, acts.times[each] - appeared[item])
    return bins


@njit(cache=True)
def _bin(bounds: Floats, value: float) -> int:
    passed = 0
    for bound in bounds:
        passed += value >= bound
    return passed


@njit(cache=True)
def _rate(got: float, expected: float, prior: float) -> float:
    return (prior + min(got, _MOST_RATE * expected)) / (prior + expected)


@njit(cache=True)
def _expect(row: Floats, column: int, amount: float, memory: float) -> None:
    """Add to an expected count. It and the count in the column before it fade together, once it is past the memory."""
    row[column] += amount
    if row[column] > memory:
        row[column - 1] *= memory / row[column]
        row[column] = memory


@njit(cache=True)
def _add(
    items: Floats,
    factors: Floats,
    site: Floats,
    pairs: NDArray[np.int64],
    notes: NDArray[np.uint8],
    acts: Acts,
    bins: NDArray[np.uint8],
) -> None:
    for each, item in enumerate(acts.items):
        row, kinds = items[item], acts.kinds[each]
        if kinds & OPENED:
            _expect(row, _EXPECTED_FINISHES, site[0] / (site[1] + 1), _ITEM_MEMORY)
            _expect(site, 1, 1.0, _OPENINGS_REMEMBERED)
        if not kinds & ~OPENED:
            continue
        pair = (np.int64(acts.users[each]) + 1) << 32 | item
        slot = (np.uint64(pair) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(40)) % np.uint64(_SLOTS)
        note = notes[slot]
        if pairs[slot] != pair:
            pairs[slot], note[0] = pair, 0
        new, note[0] = kinds & ~note[0], note[0] | kinds
        if new & SHOWN:
            for factor in range(_FACTORS):
                note[1 + factor] = bins[each, factor]
            _count_impression(row, factors, bins[each])
        if new & (SHOWN | CLICKED) and note[0] & SHOWN and note[0] & CLICKED:  # They may come in either order.
            row[_CLICKS] += 1
            site[2] += 1
            for factor in range(_FACTORS):
                factors[factor, note[1 + factor], _CLICKS] += 1
        if new & FINISHED:
            row[_FINISHES] += 1
            site[0] += 1


@njit(cache=True)
def _count_impression(item: Floats, factors: Floats, bins: NDArray[np.uint8]) -> None:
    """Each factor expects the chance of a click that all the others give."""
    own, rates = _rate(item[_CLICKS], item[_EXPECTED_CLICKS], PRIOR_CLICKS), np.empty(_FACTORS)
    chance = _USUAL_CLICK_RATE * own
    for factor in range(_FACTORS):
        row = factors[factor, bins[factor]]
        rates[factor] = (_CONTEXT_PRIOR + row[_CLICKS]) / (_CONTEXT_PRIOR + row[_EXPECTED_CLICKS])
        chance *= rates[factor]
    _expect(item, _EXPECTED_CLICKS, chance / own, _ITEM_MEMORY)
    for factor in range(_FACTORS):
        _expect(factors[factor, bins[factor]], _EXPECTED_CLICKS, chance / rates[factor], _CONTEXT_MEMORY)


@njit(cache=True)
def _rates_of(rows: Floats, items: Indices) -> Scores:
    found = np.zeros((3, len(items)), np.float32)
    for place, item in enumerate(items):
        row = rows[item]
        if row[_EXPECTED_CLICKS]:
            found[0, place] = np.log(_rate(row[_CLICKS], row[_EXPECTED_CLICKS], PRIOR_CLICKS))
        found[1, place] = 1 / (PRIOR_CLICKS + row[_EXPECTED_CLICKS])
        if row[_EXPECTED_FINISHES]:
            found[2, place] = np.log(_rate(row[_FINISHES], row[_EXPECTED_FINISHES], _PRIOR_FINISHES))
    return found
