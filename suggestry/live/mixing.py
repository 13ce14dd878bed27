"""How much of a list should be live: found by replaying the `eval` period on top of the lists made before it."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime
from itertools import compress, product

import numpy as np
import polars as pl

from suggestry.bundle.people import recent_interactions
from suggestry.bundle.settings import LiveSettings, Shares
from suggestry.core.arrays import Indices
from suggestry.data.history import since
from suggestry.data.snapshot import Snapshot
from suggestry.live.pulse import SEEDS, Pulse, interleave

_WALK, _HOT = (0.1, 0.2, 0.3, 0.5), (0, 0.1, 0.2, 0.3, 0.5, 0.7)
_TOP = 20
_FEWEST_TRIALS, _MOST_TRIALS = 100, 1_500

RESULTS = pl.Schema({"walk": pl.Float64, "hot": pl.Float64, "hit_rate": pl.Float64, "trials": pl.Int64})


def try_shares(
    snapshot: Snapshot, start: datetime, lists: Mapping[int, Indices], settings: LiveSettings
) -> pl.DataFrame:
    """`RESULTS`: how often each mix has a user's next new item in its top 20. The first is the release alone."""
    options = [
        Shares(0, 0),
        *(Shares(*each) for each in product(_WALK, _HOT) if sum(each) <= settings.max_share + 1e-9),
    ]
    pulse, later = Pulse(snapshot.shape[1], settings.segments), snapshot.interactions.filter(since(start))
    pulse.add(*(column.to_numpy(writable=True) for column in recent_interactions(snapshot, start)), live=False)
    user, item, kind = (later[name].to_numpy(writable=True) for name in ("user", "item", "kind"))
    moment = later["timestamp"].dt.epoch("ms").to_numpy() / 1000

    read: dict[int, dict[int, None]] = defaultdict(dict)
    theirs = snapshot.interactions.filter(pl.col("user").is_in(list(lists)), ~since(start))
    for reader, each in theirs["user", "item"].iter_rows():
        read[reader][each] = None
    candidates = np.flatnonzero(np.isin(user, list(lists)))
    every, hits, trials, added = 1 + len(candidates) // _MOST_TRIALS, np.zeros(len(options)), 0, 0
    for number, position in enumerate(candidates.tolist()):
        seen, wanted = read[int(user[position])], int(item[position])
        if wanted not in seen and number % every == 0:
            pulse.add(
                user[added:position], item[added:position], kind[added:position], moment[added:position], live=True
            )
            now, added, trials = moment[position], position, trials + 1
            walked = (
                pulse.walk(list(seen)[: -SEEDS - 1 : -1], now, position).vertices if seen else np.zeros(0, np.int32)
            )
            lanes = [
                [each for each in lane.tolist() if each not in seen]
                for lane in (lists[int(user[position])], walked, pulse.hot(now, exact=True))
            ]
            lanes[1] = list(compress(lanes[1], pulse.is_fair(np.array(lanes[1], np.int32))))
            hits += [wanted in _top(lanes, shares) for shares in options]
        seen.pop(wanted, None)
        seen[wanted] = None
    return pl.DataFrame(
        [(*shares, found / max(trials, 1), trials) for shares, found in zip(options, hits, strict=True)],
        RESULTS,
        orient="row",
    )


def best_shares(results: pl.DataFrame, settings: LiveSettings) -> Shares:
    """The least live of the mixes that come within half a standard error of the best. Walks always get some places."""
    if not settings.enabled:
        return Shares(0, 0)
    mixes = results.filter(pl.col("walk") > 0, pl.col("trials") >= _FEWEST_TRIALS)
    if mixes.is_empty():
        return Shares(min(Shares().walk, settings.max_share))
    best = pl.col("hit_rate").max()
    close = mixes.filter(pl.col("hit_rate") >= best - (best * (1 - best) / pl.col("trials")).sqrt() / 2)
    return Shares(
        *close.sort((pl.col("walk") + pl.col("hot")).round(2), -pl.col("hit_rate"), "hot")["walk", "hot"].row(0)
    )


def _top(lanes: list[list[int]], shares: Shares) -> list[int]:
    released, walked, hot = (lane[:_TOP] if share else [] for lane, share in zip(lanes, (1, *shares), strict=True))
    laid = released + walked + hot
    return list(
        dict.fromkeys(laid[each] for each in interleave(len(released), len(walked), len(hot), shares).tolist())
    )[:_TOP]
