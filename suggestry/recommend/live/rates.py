"""Each item's click rate and finish rate: what it got, over what an average item would have got in its place.

The chance of a click is taken to be a product of factors: one for the item, and one for each thing about the
impression, such as its position. Every factor is its clicks over the clicks that all the other factors led one to
expect, with a Gamma prior around 1. So an item gains nothing from being shown first, or under articles like itself.

A reader counts once for each item: their first impression of it, their first click and their first finish. An item's
counts fade as newer ones come, so no trickle of made-up readers adds up to much.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numba import njit
from numpy.typing import NDArray

from suggestry.core.arrays import Floats, Indices, Mask, Scores, with_room
from suggestry.core.times import DAY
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


_CLICKS, _FINISHES = range(2)
"""An item's two tallies."""
_GOT, _EXPECTED, _READERS, _LAST_TIME = range(4)
"""The columns of a tally. A factor's tally has the first two, and so has the site's tally of finishes and openings."""
PRIOR_CLICKS, _PRIOR_FINISHES, _CONTEXT_PRIOR = 3.0, 2.0, 20.0
"""The priors' strengths, in expected clicks or finishes."""
_USUAL_CLICK_RATE = 0.03
"""Only a starting point, which the factor for the whole site corrects."""
_MOST_RATE = 6.0
"""Clicks or finishes beyond this many times the expected ones wait for more evidence, so a few ids raise no item."""
_FEW_READERS = 20
"""A tally of this many readers has half its weight, and one of fewer has less, since they may all be one person."""
_ITEM_MEMORY, _CONTEXT_MEMORY, _OPENINGS_REMEMBERED = 200.0, 1_000.0, 500.0
"""Counts are scaled down to stay within these, so that rates follow a change."""
HALF_LIFE = 14 * DAY
"""Of an item's counts, in seconds."""
_CLICKS_TO_EXPLORE = 50

_POSITIONS = np.array([1, 2, 3, 4, 5, 6, 8, 11, 16, 26])
_COSINES = np.array([0.05, 0.15, 0.3])
_AGES = 3600 * 3.0 ** np.arange(2, 8)
"""The bounds of the bins."""
_FACTORS, _BINS = 5, 64
"""The site, the client, the position, the likeness to the page, and the item's age."""
_SLOTS = 1 << 19
"""Pairs of a user and an item are remembered in a table of this size, where a new pair may take an old one's slot."""


class Rates:
    """It takes 8 MB, and 64 bytes an item. It knows users by number alone."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._items, self._factors = np.zeros((catalogue.room, 2, 4)), np.zeros((_FACTORS, _BINS, 2))
        self._site = np.zeros(3)
        """The site's recent finishes and openings, and all its counted clicks."""
        self._pairs, self._notes = np.zeros(_SLOTS, np.int64), np.zeros((_SLOTS, 8), np.uint8)
        """For each slot its pair, the kinds of act that have been counted, and the bins of the counted impression."""
        self._pending: list[float] = []
        """The queued rows, end to end. NumPy converts a flat list faster than a list of rows."""

    @property
    def has_impressions(self) -> bool:
        return bool(self._factors.item(0, 0, _EXPECTED))

    @property
    def exploration(self) -> float:
        """From 0 toward 1 as clicks are counted. Until they are, there is nothing to be learnt by exploring."""
        clicks: float = self._site.item(2)
        return clicks / (clicks + _CLICKS_TO_EXPLORE)

    def record(
        self, kinds: int, user: int, item: int, time: float, page: int = -1, position: int = 0, client: int = 0
    ) -> None:
        """Queue one row of `Acts` until `flush`."""
        self._pending += (kinds, user, item, time, page, position, client)

    def flush(self) -> None:
        self._items = with_room(self._items, self._catalogue.room)
        if self._pending:
            columns, self._pending = np.fromiter(self._pending, np.float64).reshape(-1, len(_TYPES)).T, []
            self._add(Acts._make(each.astype(kind) for each, kind in zip(columns, _TYPES, strict=True)))

    def recall(self, reads: Interactions, is_finish: Mask, feedback: pa.Table) -> None:
        """Begin with a release's latest reads, and its table of impressions and clicks."""
        kinds, unused = (OPENED * reads.is_first + FINISHED * is_finish).astype(np.int32), np.zeros_like(reads.items)
        self._add(Acts(kinds, reads.users, reads.items, reads.times, unused - 1, unused, unused.astype(np.uint32)))
        kinds = np.where(feedback["is_click"], CLICKED, SHOWN).astype(np.int32)
        names = ("user", "item", "moment", "page", "position", "client")
        self._add(Acts(kinds, *(np.array(feedback[name]) for name in names)))

    def _add(self, acts: Acts) -> None:
        facts, has_page, cosines = self._catalogue.facts, acts.pages >= 0, np.zeros(len(acts.items), np.float32)
        cosines[has_page] = self._catalogue.headlines.pair_cosines(acts.items[has_page], acts.pages[has_page])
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
def _rate(tally: Floats, prior: float) -> float:
    weight, expected = tally[_READERS] / (tally[_READERS] + _FEW_READERS), tally[_EXPECTED]
    return float((prior + weight * min(tally[_GOT], _MOST_RATE * expected)) / (prior + weight * expected))


@njit(cache=True)
def _expect(tally: Floats, amount: float, memory: float) -> None:
    """Add to what is expected. Once that is past the memory, it and what was got are scaled down together."""
    tally[_EXPECTED] += amount
    if tally[_EXPECTED] > memory:
        tally[_GOT] *= memory / tally[_EXPECTED]
        tally[_EXPECTED] = memory


@njit(cache=True)
def _count_reader(tally: Floats, expected: float, time: float) -> None:
    """Add a reader to an item's tally, whose counts first fade for the time since the last reader."""
    if time > tally[_LAST_TIME]:
        tally[:_LAST_TIME] *= 0.5 ** ((time - tally[_LAST_TIME]) / HALF_LIFE)
        tally[_LAST_TIME] = time
    tally[_READERS] += 1
    _expect(tally, expected, _ITEM_MEMORY)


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
        kinds, time = acts.kinds[each], acts.times[each]
        if kinds & OPENED:
            if site[_GOT]:  # Until the site reports finishes, an opening without one says nothing.
                _count_reader(items[item, _FINISHES], site[_GOT] / (site[_EXPECTED] + 1), time)
            _expect(site, 1.0, _OPENINGS_REMEMBERED)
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
            _count_impression(items[item, _CLICKS], factors, bins[each], time)
        if new & (SHOWN | CLICKED) and note[0] & SHOWN and note[0] & CLICKED:  # They may come in either order.
            items[item, _CLICKS, _GOT] += 1
            site[2] += 1
            for factor in range(_FACTORS):
                factors[factor, note[1 + factor], _GOT] += 1
        if new & FINISHED:
            items[item, _FINISHES, _GOT] += 1
            site[_GOT] += 1


@njit(cache=True)
def _count_impression(clicks: Floats, factors: Floats, bins: NDArray[np.uint8], time: float) -> None:
    """Each factor expects the chance of a click that all the others give."""
    own, rates = _rate(clicks, PRIOR_CLICKS), np.empty(_FACTORS)
    chance = _USUAL_CLICK_RATE * own
    for factor in range(_FACTORS):
        tally = factors[factor, bins[factor]]
        rates[factor] = (_CONTEXT_PRIOR + tally[_GOT]) / (_CONTEXT_PRIOR + tally[_EXPECTED])
        chance *= rates[factor]
    _count_reader(clicks, chance / own, time)
    for factor in range(_FACTORS):
        _expect(factors[factor, bins[factor]], chance / rates[factor], _CONTEXT_MEMORY)


@njit(cache=True)
def _rates_of(tallies: Floats, items: Indices) -> Scores:
    found = np.zeros((3, len(items)), np.float32)
    for place, item in enumerate(items):
        clicks, finishes = tallies[item, _CLICKS], tallies[item, _FINISHES]
        if clicks[_EXPECTED]:
            found[0, place] = np.log(_rate(clicks, PRIOR_CLICKS))
        found[1, place] = 1 / (PRIOR_CLICKS + clicks[_EXPECTED])
        if finishes[_EXPECTED]:
            found[2, place] = np.log(_rate(finishes, _PRIOR_FINISHES))
    return found
