"""The online filters: every list on every route goes through `fill_page`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from suggestry.data.tables import ANYONE
from suggestry.online.asks import Ask
from suggestry.online.live import NOTHING_LATELY, Live
from suggestry.online.picks import Picks
from suggestry.ranking.dithering import dither, unlike
from suggestry.ranking.facts import Mask, Numbers
from suggestry.ranking.kernels import Items, among
from suggestry.ranking.rules import DAY
from suggestry.releases.online import ClientSettings
from suggestry.releases.release import NO_ITEMS, Reader
from suggestry.text import key_of

_AT_A_TIME = 1_200
"""Of a long source, so that filling a page does not cost a pass over the catalogue."""
_MOST_SPREAD = 5_000
"""How far down a list to look for items that keep the caps."""


@dataclass(frozen=True, slots=True)
class Shuffle:
    """How a personal list is reordered on its way out."""

    client: ClientSettings
    seed: str
    shown: Mapping[int, tuple[int, float, object]] = field(default_factory=dict)
    last_visit: Sequence[str] = ()
    """The ids on its first page."""


class Page(NamedTuple):
    served: list[tuple[int, str, str]]
    """Each item, with the source and the text of its reason."""
    has_more: bool
    from_first_source: bool


class _Stretch(NamedTuple):
    """Some of a source's items that may be shown, in order, with their positions in it."""

    picks: Picks
    items: Items
    positions: NDArray[np.intp]


_Candidate = tuple[int, Picks, int]
"""An item, its source and its position there."""


def fill_page(
    live: Live, sources: Iterable[Picks], ask: Ask, barred: Items, now: float, shuffle: Shuffle | None = None
) -> Page:
    """The next page of the sources, one after another."""
    from_first_source = False

    def stretches() -> Iterator[_Stretch]:
        nonlocal from_first_source
        for number, picks in enumerate(sources):
            for start in range(0, len(picks.items), _AT_A_TIME):
                items = picks.items[start : start + _AT_A_TIME].astype(np.int32)
                order = _shuffled(live, picks, start, now, shuffle) if shuffle else np.arange(len(items))
                order = order[allowed(live, items, ask, barred, now)[order]]
                from_first_source |= number == 0 and len(order) > 0
                yield _Stretch(picks, items[order], start + order)

    candidates = _within_caps(live, stretches(), ask) if live.rules.has_caps else _in_order(stretches())
    by_key, size, has_more = ask.next_page((live.catalogue.key(each[0]), each) for each in candidates)
    found = list(by_key.values())
    if shuffle and shuffle.last_visit:
        found = [by_key[key] for key in unlike(list(by_key), [key_of(each) for each in shuffle.last_visit], size)]
    served = [(item, *picks.reason(position)) for item, picks, position in found[:size]]
    return Page(served, has_more, from_first_source)


def _in_order(stretches: Iterable[_Stretch]) -> Iterator[_Candidate]:
    for picks, items, positions in stretches:
        yield from zip(items.tolist(), repeat(picks), positions.tolist())


def _within_caps(live: Live, stretches: Iterator[_Stretch], ask: Ask) -> Iterator[_Candidate]:
    """The caps hold for the list as a whole: over all of its sources, and counting its earlier pages."""
    served = live.catalogue.with_keys(ask.cursor.served if ask.cursor else ())
    found: dict[int, _Candidate] = {}
    turns: Numbers = NO_ITEMS
    for stretch in stretches:
        for candidate in _in_order([stretch]):
            if candidate[0] not in served:
                found.setdefault(candidate[0], candidate)
        items = np.array([*served, *found], np.int32)
        turns = live.rules.turns(np.zeros_like(items), items)[len(served) :]
        if np.count_nonzero(turns == 0) > ask.limit or len(found) >= _MOST_SPREAD:
            break
    candidates = list(found.values())
    return (candidates[place] for place in turns.argsort(kind="stable").tolist())


def barred_for(live: Live, ask: Ask, reader: Reader) -> Items:
    """What the user has seen, written or excluded."""
    user_id, catalogue = ask.user_id or ANYONE, live.catalogue
    since = [*live.users.get(user_id, NOTHING_LATELY).seen, *catalogue.written_by.get(user_id, ())]
    if ask.exclude:
        since += [number for item_id in ask.exclude if (number := catalogue.number(item_id)) is not None]
    return np.concatenate([reader.seen, reader.own, np.array(since, np.int32) if since else NO_ITEMS])


def allowed(live: Live, items: Items, ask: Ask, barred: Items, now: float) -> Mask:
    facts = live.catalogue.facts
    keep = live.rules.allow(items, among(items, barred, facts.work), None if ask.archive else now, published_by=now)
    if ask.max_age_days:
        keep &= facts.born[items] >= now - ask.max_age_days * DAY
    if ask.categories:
        keep &= facts.groups["categories"].has_any(items, ask.categories)
    if ask.languages:
        keep &= facts.groups["language"].has_any(items, ask.languages)
    return keep


def _shuffled(live: Live, picks: Picks, start: int, now: float, shuffle: Shuffle) -> NDArray[np.intp]:
    """Discount, and then dither. An item's place depends on no other's discount, so later pages keep their order."""
    items, scores = picks.items[start : start + _AT_A_TIME], picks.scores[start : start + _AT_A_TIME]
    ranks: NDArray[Any] = np.arange(1.0, len(items) + 1)
    if shuffle.shown and shuffle.client.discounting:
        seen_before = [
            (position, *shuffle.shown[item][:2])
            for position, item in enumerate(items.tolist())
            if item in shuffle.shown
        ]
        if seen_before:
            positions, times, last = map(np.array, zip(*seen_before, strict=True))
            factor = live.release.settings.discount.factor(times, np.maximum(now - last, 0) / DAY)
            lowered = scores[positions] * factor**shuffle.client.discounting
            ranks[positions] = np.maximum(np.searchsorted(-scores, -lowered) + 0.5, ranks[positions])
    return dither(ranks, shuffle.client.dithering, shuffle.seed)
