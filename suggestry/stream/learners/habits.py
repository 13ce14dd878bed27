"""How each user rates, tracked by a Kalman filter, which makes the most of a newcomer's first few ratings."""

from typing import Literal

import numpy as np
from numba import njit
from numpy.typing import NDArray
from pydantic import Field

from suggestry.core.arrays import Floats, Indices, with_room
from suggestry.stream.learners.base import LearnerSettings, Steps

# Variances, as shares of the ratings' own: of each term before any rating, of the noise, and of the drift per rating.
_BIAS, _MOOD, _QUALITY, _SLOPE, _NOISE, _DRIFT = 0.15, 0.1, 0.2, 0.1, 0.6, 0.0003
_SHARED_RATE = 0.001

# A field that ends in `var` is the filter's variance for that term, and `cov` is the covariance of bias and mood.
_USER = np.dtype(
    [
        (name, np.float64)
        for name in (
            *("count", "last", "bias", "mood", "bias_var", "mood_var", "cov"),
            *("agreement", "agreement_var", "usual_quality", "mainstream", "mainstream_var", "usual_fame"),
        )
    ]
)
_ITEM = np.dtype([("quality", np.float64), ("fame", np.float64)])
"""`fame` is how well the item's quality is known: the share of its prior variance that ratings have removed."""


class HabitsSettings(LearnerSettings):
    name: Literal["habits"] = "habits"
    session_minutes: float = Field(60, gt=0)
    """A pause this long ends a session, and resets the user's mood."""
    mood_kept: float = Field(0.9, ge=0, le=1)
    """The share of the user's mood that carries over from one rating to the next."""

    def start(self) -> "Habits":
        return Habits(self)


class Habits:
    """rating = user's bias + mood + item's quality + agreement * quality + mainstream * fame

    `agreement` and `mainstream` are per-user slopes, centred on the mean quality and fame of what the user rates. Four
    shared weights model a global offset, how well-known items and experienced users differ from new ones, and how
    ratings bunch at the top of the scale.
    """

    def __init__(self, settings: HabitsSettings) -> None:
        self._mood = (settings.session_minutes * 60, settings.mood_kept)
        self._users, self._items, self._shared = np.zeros(1, _USER), np.zeros(1, _ITEM), np.zeros(4)

    def run(self, steps: Steps) -> Floats:
        self._users = with_room(self._users, steps.users.max(initial=0) + 1)
        self._items = with_room(self._items, steps.items.max(initial=0) + 1)
        return _run(self._users, self._items, self._shared, *steps, *self._mood)


@njit(cache=True, nogil=True, error_model="numpy")
def _run(
    by_user: NDArray[np.void],
    by_item: NDArray[np.void],
    shared: Floats,
    users: Indices,
    items: Indices,
    ratings: Floats,
    seconds: Floats,
    session: float,
    kept: float,
) -> Floats:
    predictions = np.empty(len(users))
    for step in range(len(users)):
        user, item = by_user[users[step]], by_item[items[step]]
        in_session = user["count"] > 0 and seconds[step] - user["last"] <= session
        mood, seasoned = user["mood"] if in_session else 0.0, user["count"] / (user["count"] + _NOISE / _BIAS)
        quality = item["quality"] + shared[1] * (item["fame"] - 0.5)
        better, more_famous = quality - user["usual_quality"], item["fame"] - user["usual_fame"]
        crowding = (user["bias"] + mood + quality) ** 2
        predictions[step] = (
            (shared[0] + shared[2] * seasoned + user["bias"] + mood + quality)
            + user["agreement"] * better
            + user["mainstream"] * more_famous
            + shared[3] * crowding
        )
        if np.isnan(ratings[step]):
            continue
        error = ratings[step] - predictions[step]
        if not user["count"]:
            user["bias_var"], user["agreement_var"], user["mainstream_var"] = _BIAS, _SLOPE, _SLOPE
        if not in_session:
            user["mood_var"], user["cov"] = _MOOD, 0.0

        # Each term's covariance with the error. Divided by the error's variance, that is the term's Kalman gain.
        bias, in_mood = user["bias_var"] + user["cov"], user["mood_var"] + user["cov"]
        of_item = _QUALITY * (1 - item["fame"]) * (1 + user["agreement"])
        agreement, mainstream = user["agreement_var"] * better, user["mainstream_var"] * more_famous
        precision = 1 / (
            _NOISE + bias + in_mood + of_item * (1 + user["agreement"]) + agreement * better + mainstream * more_famous
        )
        surprise = error * precision
        shared[0] += _SHARED_RATE * error
        shared[1] += _SHARED_RATE * error * (item["fame"] - 0.5)
        shared[2] += _SHARED_RATE * error * seasoned
        shared[3] += _SHARED_RATE * error * crowding / (1 + crowding)
        item["quality"] += of_item * surprise
        item["fame"] += (of_item**2 * precision - _DRIFT) * (1 / _QUALITY)
        user["bias"] += bias * surprise
        user["bias_var"] += _DRIFT - bias**2 * precision
        user["mood"] = kept * (mood + in_mood * surprise)
        user["mood_var"] = kept**2 * (user["mood_var"] - in_mood**2 * precision) + (1 - kept**2) * _MOOD
        user["cov"] = kept * (user["cov"] - bias * in_mood * precision)
        user["agreement"] += agreement * surprise
        user["agreement_var"] -= agreement**2 * precision
        user["mainstream"] += mainstream * surprise
        user["mainstream_var"] -= mainstream**2 * precision
        user["count"] += 1
        user["last"] = seconds[step]
        user["usual_quality"] += better * (1 / user["count"])
        user["usual_fame"] += more_famous * (1 / user["count"])
    return predictions
