"""Rank for the client's goal: the chance of a click or of a finish, with exploration where that is uncertain.

An item's click rate is drawn from what is known of it (Thompson sampling). So an item that has been shown little gets
its turn, and the exploration fades as the evidence grows.
"""

from collections.abc import Callable

import numpy as np

from suggestry.core.arrays import Scores
from suggestry.core.matrices.memos import once_each
from suggestry.core.text import code_of
from suggestry.core.times import DAY
from suggestry.data.kinds import FINISH
from suggestry.ranking.click_model import CLICK_RATE
from suggestry.ranking.kernels import noise_of
from suggestry.recommend.features import FEATURES
from suggestry.recommend.live.rates import PRIOR_CLICKS
from suggestry.recommend.live.state import LiveState
from suggestry.recommend.pooling import Pool
from suggestry.recommend.request import Request

_RATE, _VARIANCE, _FINISH_RATE, _FOREIGN = map(
    FEATURES.index, (CLICK_RATE, "click_rate_variance", "finish_rate", "foreign")
)
_SPREAD = 0.15
"""How far draws vary, in standard deviations of the rate. Articles age too soon to repay a whole one."""
_LIKE_LAST, _NEAR_GAIN = FEATURES.index("like_last"), 3
"""A new item starts higher, by this times its squared cosine with the reader's last."""
_NEW_FOR, _FIRST_PAGE = 2 * DAY, 10
_LEAST = np.float32(1e-30)


def for_the_goal(request: Request, pool: Pool, next_read: Scores) -> Scores:
    """Each candidate's relevance, from the next-read model's. With no impressions and no other goal, it is that."""
    live, features, wants_finishes = request.live, pool.features, request.client.goal == FINISH
    if not ((live.rates.has_impressions or wants_finishes) and len(next_read)):
        return next_read
    scores = _scorer_of(live)(np.log(np.maximum(next_read, _LEAST)), features)
    if wants_finishes:
        scores += features[_FINISH_RATE]
    if exploration := live.rates.exploration:
        scores = _explored(request, pool, scores, exploration)
    relevance: Scores = np.maximum(np.exp(scores - scores.max()), _LEAST)
    return relevance


def _explored(request: Request, pool: Pool, scores: Scores, exploration: float) -> Scores:
    """The scores with a draw for each click rate, and in some lists with a trial for new items.

    The next-read model holds down an item that has no readers yet. So the share of the lists that give new items a
    trial follows that model's weight in the click model, which falls once a build has learnt from clicks.
    """
    seed = code_of(f"{request.query.user_id} {request.page} {request.visit}")
    share = exploration * request.live.release.settings.click_model.next_read
    if seed % 100 < 100 * share and not request.has_only_a_new_profile:  # A newcomer gets what they have asked for.
        scores = _with_trials(request, pool, scores)
    drawn: Scores = scores + noise_of(pool.items, seed) * np.sqrt(pool.features[_VARIANCE]) * (_SPREAD * exploration)
    return drawn


def _with_trials(request: Request, pool: Pool, scores: Scores) -> Scores:
    """The scores, with each new item in the reader's language at least level with the end of the page.

    That floor sinks as the item is shown, and the faster if it is passed over.
    """
    features, place = pool.features, max(len(scores) - min(request.query.limit, _FIRST_PAGE), 0)
    is_new = (request.now - request.live.catalogue.facts.appeared[pool.items] < _NEW_FOR) & (features[_FOREIGN] == 0)
    if not is_new.any():
        return scores
    floor = np.partition(scores, place)[place] + np.log(PRIOR_CLICKS * features[_VARIANCE])
    floor += features[_RATE] + _NEAR_GAIN * features[_LIKE_LAST] ** 4  # The feature is the square root of a cosine.
    if request.client.goal == FINISH:
        floor += features[_FINISH_RATE]
    return np.where(is_new, np.maximum(scores, floor), scores)


@once_each
def _scorer_of(live: LiveState) -> Callable[[Scores, Scores], Scores]:
    return live.release.settings.click_model.scorer(FEATURES)
