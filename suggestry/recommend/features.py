"""What the live ranker knows of each candidate, as of the request's moment. A build trains it on just this."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from suggestry.activity.heat import ENDORSEMENTS, FIRST_READ, HALF_LIVES, HEATS, LAST_READ, NOBODY, READERS
from suggestry.core.arrays import Floats, Indices, Scores
from suggestry.ranking.facts import group_code
from suggestry.recommend.pooling import Pool, Pooler
from suggestry.recommend.request import Request
from suggestry.recommend.sources import meaning
from suggestry.recommend.sources.ranked import SOURCES

_POOLER = Pooler(SOURCES)
_NAMES = (
    *(f"heat_{half_life}{form}" for half_life in HALF_LIVES for form in ("", "/best")),
    *("readers", "endorsed", "age", "idle", "is_new_to_reader", "is_newer_than_last", "age_gap"),
    *("like_last", "like_history", "language", "foreign"),
    *("away", "history", "news", "last_age", "last_readers", "last_heat", "release_age"),
)
FEATURES = (*_POOLER.names, *meaning.FEATURES, *_NAMES)
_WIDTH, _LANGUAGE = len(_NAMES), _NAMES.index("language")
_COLDEST = -7.0
_LONGEST = 3e7
_STATED_LANGUAGE = 5
"""A language in a profile counts as so many items read in it."""


def featured(request: Request, muted: int = NOBODY) -> tuple[Pool, Floats]:
    """Every source's candidates with their `FEATURES`, and their rows of heat. One user's reading may be left out."""
    live = request.live
    retrieved = [each.candidates(request, muted) for each in SOURCES]
    pool = _POOLER.pool(retrieved, len(FEATURES), live_last=live.release.settings.live.max_share < 1)
    heat = live.activity.heat.of(pool.items, request.now, muted)
    _fill_in(request, pool.items, heat, pool.features)
    meaning.describe(request, pool.items, pool.features[:, len(_POOLER.names) : -_WIDTH])
    return pool, heat


def _fill_in(request: Request, items: Indices, heat: Floats, features: Scores) -> None:
    """Fill in the last columns of `features`. `heat` has the items' rows."""
    live, history, now = request.live, request.history, request.now
    facts, stated = live.catalogue.facts, request.stated("language")
    _describe(
        features,
        items,
        heat,
        live.catalogue.headlines.cosines(request.taste, items),
        facts.appeared,
        history,
        live.activity.heat.of(history[:1], now),
        len(request.news),
        now,
        now if request.viewed else request.user.last_time,
        live.release.now or np.nan,
    )
    languages = facts.groups["language"]
    _compare_languages(
        features,
        languages.first(items),
        languages.first(history),
        np.uint64(group_code(stated) if stated else 0),
    )


@njit(cache=True)
def _span(seconds: float) -> np.float32:
    """An unknown span counts as long."""
    return np.float32(np.log(np.float32(60 + (_LONGEST if np.isnan(seconds) else min(max(seconds, 0), _LONGEST)))))


@njit(cache=True)
def _describe(
    features: Scores,
    items: Indices,
    heat: Floats,
    cosines: Scores,
    appeared: Floats,
    history: Indices,
    last: Floats,
    news: int,
    now: float,
    last_time: float,
    built: float,
) -> None:
    features = features[:, -_WIDTH:]
    for column in range(HEATS if len(items) else 0):
        best = np.logaddexp2(heat[:, column].max(), 1.0)  # Two more readers, so that a lone one is never all the heat.
        for row in range(len(items)):
            features[row, 2 * column] = max(heat[row, column], _COLDEST)
            below = np.float32(heat[row, column] - best)
            features[row, 2 * column + 1] = np.exp2(below) if below > 2 * _COLDEST else 0

    last_appeared = np.fmin(appeared[history[0]], last[0, FIRST_READ]) if len(history) else np.nan
    reader = np.zeros(7, np.float32)
    reader[0], reader[1], reader[2] = _span(now - last_time), np.log1p(len(history)), np.log1p(news)
    reader[3], reader[5], reader[6] = _span(now - last_appeared), _COLDEST, _span(now - built)
    if len(history):
        reader[4], reader[5] = np.log1p(last[0, READERS]), max(last[0, 2], _COLDEST)
    for row, item in enumerate(items):
        own, since = features[row, 2 * HEATS :], np.fmin(appeared[item], heat[row, FIRST_READ])
        own[0], own[1] = np.log(np.float32(1 + heat[row, READERS])), heat[row, ENDORSEMENTS] / (heat[row, READERS] + 3)
        own[2], own[3] = _span(now - since), _span(now - heat[row, LAST_READ])
        own[4], own[5], own[6] = since > last_time, since > last_appeared, _span(abs(since - last_appeared))
        own[7], own[8] = np.sqrt(cosines[row, 0]), np.sqrt(cosines[row, 1])
        for column in range(len(reader)):
            own[11 + column] = reader[column]


@njit(cache=True)
def _compare_languages(
    features: Scores, languages: NDArray[np.uint64], read: NDArray[np.uint64], stated: np.uint64
) -> None:
    """The share of the reader's items that are in each one's language, and how sure it is that they read none."""
    features = features[:, _LANGUAGE - _WIDTH :]
    known, previous, count = np.count_nonzero(read) + _STATED_LANGUAGE * (stated != 0), np.uint64(0), 0
    for row, language in enumerate(languages):
        if language and language != previous:
            previous, count = language, _STATED_LANGUAGE * (language == stated)
            for each in read:
                count += each == language
        features[row, 0] = (count + 1) / (known + 1) if language else 1
        features[row, 1] = known / (known + 1) if language and not count else 0
