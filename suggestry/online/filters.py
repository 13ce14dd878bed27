"""The online filters: every list on every route goes through `fill_page`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from suggestry.data.tables import ANYONE
from suggestry.online.asks import Ask
from suggestry.online.live import NOTHING_LATELY, Live
from suggestry.online.picks import Picks
from suggestry.ranking.dithering import dither, unlike
from suggestry.ranking.facts import Mask
from suggestry.ranking.kernels import Items, among
from suggestry.ranking.rules import DAY
from suggestry.releases.online import ClientSettings
from suggestry.releases.release import NO_ITEMS, Reader
from suggestry.text import code_of

_AT_A_TIME = 1_200
"""Of a long source, so that filling a page does not cost a pass over the catalogue."""
_Showable = Iterator[tuple[int, tuple[int, Picks, int]]]
"""Each item's code, with its number, its source and its position there."""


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


def fill_page(
    live: Live, sources: Iterable[Picks], ask: Ask, barred: Items, now: float, shuffle: Shuffle | None = None
) -> Page:
    """The next page of the sources, one after another."""
    codes, from_first_source = live.catalogue.facts.code, False

    def showable() -> _Showable:
        nonlocal from_first_source
        for number, picks, start in _stretches(sources):
            items = picks.items[start : start + _AT_A_TIME].astype(np.int32)
            order = _shuffled(live, picks, start, now, shuffle) if shuffle else np.arange(len(items))
            order = order[allowed(live, items, ask, barred, now)[order]]
            if live.rules.has_caps:
                order = order[live.rules.spread(np.zeros_like(order), items[order])]
            from_first_source |= number == 0 and len(order) > 0
            for position in order.tolist():
                yield codes.item(item := items.item(position)), (item, picks, start + position)

    by_code, size, has_more = ask.next_page(showable())
    found = list(by_code.values())
    if shuffle and shuffle.last_visit:
        found = [by_code[code] for code in unlike(list(by_code), [code_of(each) for each in shuffle.last_visit], size)]
    served = [(item, *picks.reason(position)) for item, picks, position in found[:size]]
    return Page(served, has_more, from_first_source)


def _stretches(sources: Iterable[Picks]) -> Iterator[tuple[int, Picks, int]]:
    return (
        (number, picks, start)
        for number, picks in enumerate(sources)
        for start in range(0, len(picks.items), _AT_A_TIME)
    )


def barred_for(live: Live, ask: Ask, reader: Reader) -> Items:
    """What the user has seen, written or excluded."""
    user_id, catalogue = ask.user_id or ANYONE, live.catalogue
    since = [*live.users.get(user_id, NOTHING_LATELY).seen, *catalogue.written_by.get(user_id, ())]
    if ask.exclude:
        since += [number for item_id in ask.exclude if (number := catalogue.number(item_id)) is not None]
    return np.concatenate([reader.seen, reader.own, np.array(since, np.int32) if since else NO_ITEMS])


def allowed(live: Live, items: Items, ask: Ask, barred: Items, now: float) -> Mask:
    facts = live.catalogue.facts
    keep = live.rules.allow(items, among(items, barred, facts.work), now, published_by=now)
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
