"""Where a list's items come from. Each source gives `Picks`, and later ones fill what room is left."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from suggestry.models.reasons import explain
from suggestry.online.live import Live
from suggestry.releases.release import NO_ITEMS, Indices, Listed

_TREND_BOOST = 0.25
"""How much a search hit gains, at most, for being new or popular, and again for trending."""
_FRESH_PLACES = (2, 6)
_FRESH_MATCH = {"search": 0.2, "interest": 0.6, "similar": 0.3}
"""The share of the terms that an item put since the release must have."""

Reason = tuple[str, str]
"""The source, and the text for the reader."""


class Picks(NamedTuple):
    items: Indices
    scores: NDArray[Any]
    """Above zero, and falling."""
    reason: Callable[[int], Reason]
    """Of the item at a position."""


NOTHING = Picks(NO_ITEMS, np.zeros(0), lambda _: ("", ""))


def from_release(live: Live, listed: Listed) -> Picks:
    def reason(position: int) -> Reason:
        source, why, text, quoted = live.release.why(listed.reasons.item(position))
        if live.catalogue.is_changed(quoted):
            text = explain(why, live.catalogue.quotable_title(quoted))
        return source, text

    return Picks(listed.items, listed.scores, reason)


def charts(live: Live, *names: str) -> Iterator[Picks]:
    return (from_release(live, listed) for name in names if (listed := live.release.charts.get(name)))


def discipline_chart(live: Live, discipline: str) -> Listed | None:
    return live.release.charts.get(f"popular:{discipline.lower()}")


def popular(live: Live, discipline: str | None = None) -> Iterator[Picks]:
    """In the discipline, on the whole site, and then everything else."""
    if discipline and (chart := discipline_chart(live, discipline)):
        yield from_release(live, chart)
    yield from charts(live, "popular", "rest")
    if live.catalogue.fresh:
        yield _ranked(dict.fromkeys(live.catalogue.fresh, 1.0), lambda _: ("catalogue", explain("catalogue", None)))


def within_discipline(live: Live, found: Picks, discipline: str | None) -> Picks:
    """Those that the discipline's readers read."""
    if not discipline:
        return found
    chart = discipline_chart(live, discipline)
    return subset(found, np.isin(found.items, chart.items if chart else []))


def without_interests(found: Picks, dropped: Iterable[str]) -> Picks:
    """Less those that are there because of an interest which the user no longer states."""
    untrue = {explain("interest", interest) for interest in dropped}
    return subset(
        found, np.array([found.reason(position)[1] not in untrue for position in range(len(found.items))], bool)
    )


def subset(found: Picks, keep: NDArray[np.bool_]) -> Picks:
    kept = np.flatnonzero(keep)
    return Picks(found.items[kept], found.scores[kept], lambda position: found.reason(kept[position]))


def similar_to(live: Live, items: Sequence[int], searched: Mapping[int, Mapping[int, float]]) -> Picks:
    """By summed likeness. `searched` stands in for the release's lists, for items that it has none for."""
    scores: dict[int, float] = {}
    nearest: dict[int, tuple[float, int]] = {}
    for seed in items:
        near = dict(searched.get(seed, {}))
        if not live.catalogue.is_new(seed):
            near |= zip(*(each.tolist() for each in live.release.similar(seed)), strict=True)
        if live.catalogue.fresh:
            near |= {
                item: share / 2 for item, share in _fresh(live, live.catalogue.headline_terms(seed), "similar").items()
            }
        for item, score in near.items():
            scores[item] = scores.get(item, 0) + score
            nearest[item] = max(nearest.get(item, (0, 0)), (score, seed))
    return _ranked(scores, lambda item: _like(live, nearest[item][1]))


def relevance(live: Live, terms: list[str], hits: list[tuple[str, float]], purpose: str) -> dict[int, float]:
    """The release's hits and the fresh items' matches on one scale, with a lift for what is popular or trending."""
    catalogue, best = live.catalogue, max((score for _, score in hits), default=1)
    numbers = ((catalogue.number(item_id), score / best) for item_id, score in hits)
    scores = {item: score for item, score in numbers if item is not None and item not in catalogue.fresh}
    scores |= {item: share * (1 + _TREND_BOOST) for item, share in _fresh(live, terms, purpose).items()}
    for chart in charts(live, "popular", "trending"):
        for item, lift in zip(
            chart.items.tolist(), (1 + _TREND_BOOST * chart.scores / chart.scores[0]).tolist(), strict=True
        ):
            if item in scores:
                scores[item] *= lift
    return scores


def searched(scores: Mapping[int, float]) -> Picks:
    return _ranked(scores, lambda _: ("search", explain("search", None)))


def of_interest(matches: Mapping[str, Mapping[int, float]]) -> Picks:
    """Each item under the interest that it matches best."""
    best: dict[int, tuple[float, str]] = {}
    for interest, scores in matches.items():
        for item, score in scores.items():
            best[item] = max(best.get(item, (0, "")), (score, interest))
    return _ranked(
        {item: score for item, (score, _) in best.items()},
        lambda item: ("interests", explain("interest", best[item][1])),
    )


def fresh_for(live: Live, interests: Mapping[str, list[str]], liked: Sequence[int]) -> Picks:
    """Items put since the release that match a user's interests, given with their terms, or are like their reading."""
    found: dict[int, tuple[float, Reason | int]] = {}
    for seed in reversed(liked):
        found |= {
            item: (share, seed) for item, share in _fresh(live, live.catalogue.headline_terms(seed), "similar").items()
        }
    for interest, terms in interests.items():
        reason = ("interests", explain("interest", interest))
        found |= {item: (1 + share, reason) for item, share in _fresh(live, terms, "interest").items()}

    def reason_for(item: int) -> Reason:
        why = found[item][1]
        return _like(live, why) if isinstance(why, int) else why

    return _ranked({item: score for item, (score, _) in found.items() if live.catalogue.is_new(item)}, reason_for)


def woven(main: Picks, extra: Picks, places: Sequence[int] = _FRESH_PLACES) -> Picks:
    """`main`, with the first of `extra` at these places. Each takes the score of the item that it moves down."""
    if not len(main.items):
        return extra
    at = np.minimum(
        np.array(places[: len(extra.items)], np.intp) - np.arange(len(places[: len(extra.items)])), len(main.items)
    )
    origin = np.insert(np.arange(len(main.items)), at, -1 - np.arange(len(at)))
    scores = np.insert(main.scores, at, main.scores[np.minimum(at, len(main.items) - 1)])
    return Picks(
        np.insert(main.items, at, extra.items[: len(at)]),
        scores,
        lambda position: (
            main.reason(origin[position]) if origin[position] >= 0 else extra.reason(-1 - origin[position])
        ),
    )


def _fresh(live: Live, terms: list[str], purpose: str) -> dict[int, float]:
    return live.catalogue.fresh.match(terms, _FRESH_MATCH[purpose]) if terms else {}


def _like(live: Live, seed: int) -> Reason:
    return "similar_items", explain("similar", live.catalogue.quotable_title(seed))


def _ranked(scores: Mapping[int, float], reason: Callable[[int], Reason]) -> Picks:
    # Of equals the newest comes first, since a later item has a higher number.
    order = sorted(scores, key=lambda item: (-scores[item], -item))
    return Picks(
        np.array(order, np.int32), np.array([scores[item] for item in order]), lambda position: reason(order[position])
    )
