"""What the live ranker knows of each candidate, as of the request's moment. A build trains it on just this."""

from collections.abc import Sequence

import numpy as np
from numba import njit
from numpy.typing import NDArray

from suggestry.core.arrays import Floats, Indices, Scores
from suggestry.core.times import DAY
from suggestry.ranking.click_model import CLICK_RATE
from suggestry.ranking.facts import group_code
from suggestry.recommend.activity.heat import (
    ENDORSEMENTS,
    FIRST_READ,
    FOLLOW_ONS,
    HALF_LIVES,
    HEATS,
    LAST_READ,
    READERS,
    THREE_HOURS,
)
from suggestry.recommend.pooling import Pool, Pooler
from suggestry.recommend.request import Request
from suggestry.recommend.sources import meaning
from suggestry.recommend.sources.ranked import SOURCES

_POOLER = Pooler(SOURCES)
_NAMES = (
    *(f"heat_{half_life}{form}" for half_life in HALF_LIVES for form in ("", "/best")),
    *("readers", "endorsed", "age", "idle", "is_new_to_reader", "is_newer_than_last", "age_gap"),
    *("like_last", "like_history", "follow_ons", "age_in_weeks", "language", "foreign"),
    *("away", "history", "news", "last_age", "last_readers", "last_heat", "release_age"),
)
_WHILE_UNCERTAIN = ("finish_rate", "heat_2d/best", "age_in_weeks")
"""What hints at an item's appeal until its own click rate is known. Each is multiplied by that rate's variance."""
RATES = (CLICK_RATE, "click_rate_variance", "finish_rate", *(f"uncertain_{name}" for name in _WHILE_UNCERTAIN))
"""These come from impressions and finishes, and only the click model learns from them."""
FEATURES = (*_POOLER.names, *meaning.FEATURES, "same_section", "usual_section", *RATES, *_NAMES)
_MEANING, _SECTIONS, _RATES = map(FEATURES.index, (meaning.FEATURES[0], "same_section", CLICK_RATE))
_HINTS = np.array([FEATURES.index(name) for name in _WHILE_UNCERTAIN])
_LANGUAGE, _AWAY = _NAMES.index("language"), _NAMES.index("away")
_COLDEST, _NEGLIGIBLE = np.float32(-7), np.float32(-14)
_LONGEST = 3e7
_STATED_LANGUAGE = 5
"""A language in a profile counts as so many items read in it."""


def featured(requests: Sequence[Request]) -> list[Pool]:
    """For each request, every source's candidates with their `FEATURES`. The requests go through each step together."""
    by_source = [list(map(source.candidates, requests)) for source in SOURCES]
    pools = [
        _POOLER.pool(retrieved, len(FEATURES), live_last=request.max_share < 1)
        for request, retrieved in zip(requests, zip(*by_source, strict=True), strict=True)
    ]
    for request, pool in zip(requests, pools, strict=True):
        _fill_in(request, pool)
    return pools


def _fill_in(request: Request, pool: Pool) -> None:
    """Fill in the features that no source gives."""
    live, history, now, items = request.live, request.history, request.now, pool.items
    facts, stated, features = live.catalogue.facts, request.stated("language"), pool.features[-len(_NAMES) :]
    heat, languages = live.activity.heat.unaided(items, now, request.muted), facts.groups["language"].firsts
    _describe(
        features,
        items,
        heat,
        live.catalogue.headlines.cosines(request.taste, items),
        facts.appeared,
        history,
        live.activity.heat.unaided(history[:1], now),
        len(request.new_reads),
        now,
        now if request.viewed else request.user.last_time,
        live.release.now or np.nan,
    )
    _compare_languages(features, languages, items, history, np.uint64(group_code(stated) if stated else 0))
    meaning.describe(request, items, pool.features[_MEANING:_SECTIONS])
    pool.features[_SECTIONS:_RATES] = facts.groups["categories"].shared_with(items, history)
    _add_rates(pool.features, live.rates.of(items))


@njit(cache=True)
def _add_rates(features: Scores, rates: Scores) -> None:
    """Fill in `RATES`, from the three rows of `Rates.of`."""
    for at in range(rates.shape[1]):
        for row in range(len(rates)):
            features[_RATES + row, at] = rates[row, at]
        for row, hint in enumerate(_HINTS):
            features[_RATES + len(rates) + row, at] = rates[1, at] * features[hint, at]


@njit(cache=True, forceinline=True)
def _span(seconds: float) -> np.float32:
    """A span of time plus a minute. An unknown span counts as long."""
    return np.float32(60 + (_LONGEST if np.isnan(seconds) else min(max(seconds, 0), _LONGEST)))


@njit(cache=True, error_model="numpy")
def _describe(
    features: Scores,
    items: Indices,
    heat: Floats,
    cosines: Scores,
    appeared: Floats,
    history: Indices,
    last: Floats,
    new_reads: int,
    now: float,
    last_time: float,
    built: float,
) -> None:
    for column in range(HEATS):
        level, share, best = features[2 * column], features[2 * column + 1], -np.inf
        for at in range(len(items)):
            level[at], best = heat[at, column], max(best, heat[at, column])
        highest = np.float32(np.logaddexp2(best, 1.0))  # Two more readers, so that a lone one is never all the heat.
        for at in range(len(items)):
            below = level[at] - highest
            level[at], share[at] = max(level[at], _COLDEST), np.exp2(below) if below > _NEGLIGIBLE else np.float32(0)

    last_appeared = np.fmin(appeared[history[0]], last[0, FIRST_READ]) if len(history) else np.nan
    own = features[2 * HEATS :]
    for at, item in enumerate(items):
        since = np.fmin(appeared[item], heat[at, FIRST_READ])
        own[0, at], own[1, at] = 1 + heat[at, READERS], heat[at, ENDORSEMENTS] / (heat[at, READERS] + 3)
        own[2, at], own[3, at] = _span(now - since), _span(now - heat[at, LAST_READ])
        own[4, at], own[5, at], own[6, at] = since > last_time, since > last_appeared, _span(abs(since - last_appeared))
        own[7, at], own[8, at] = np.sqrt(cosines[at, 0]), np.sqrt(cosines[at, 1])
        own[9, at] = heat[at, FOLLOW_ONS]
        own[10, at] = min(own[2, at] / (7 * DAY), 2)
    for row in (0, 2, 3, 6):
        amounts = own[row]
        for at in range(len(items)):
            amounts[at] = np.log(amounts[at])

    of_reader = (
        np.log(_span(now - last_time)),
        np.log(np.float32(1 + len(history))),
        np.log(np.float32(1 + new_reads)),
        np.log(_span(now - last_appeared)),
        np.log(np.float32(1 + last[0, READERS] if len(history) else 1)),
        np.float32(max(last[0, THREE_HOURS], _COLDEST) if len(history) else _COLDEST),
        np.log(_span(now - built)),
    )
    for row, value in enumerate(of_reader):
        same = features[_AWAY + row]
        for at in range(len(items)):
            same[at] = value


@njit(cache=True, error_model="numpy")
def _compare_languages(
    features: Scores, languages: NDArray[np.uint64], items: Indices, read: Indices, stated: np.uint64
) -> None:
    """The share of the reader's items that are in each one's language, and how sure it is that they read none."""
    known, previous, share, foreign = _STATED_LANGUAGE * (stated != 0), np.uint64(0), 1.0, 0.0
    for each in read:
        known += languages[each] != 0
    for at, item in enumerate(items):
        language = languages[item]
        if language and language != previous:
            previous, count = language, _STATED_LANGUAGE * (language == stated)
            for each in read:
                count += languages[each] == language
            share, foreign = (count + 1) / (known + 1), 0 if count else known / (known + 1)
        features[_LANGUAGE, at], features[_LANGUAGE + 1, at] = (share, foreign) if language else (1.0, 0.0)
