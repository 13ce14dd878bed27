"""Temporal matching: a batch is cut wherever the model must be refitted or looked at whole."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from suggestry.core.arrays import Floats
from suggestry.stream.model import OnlineModel
from suggestry.stream.rows import EXPIRES, MOMENT, POSITION, floats, with_series


def match(
    model: OnlineModel, learning: pl.DataFrame, tests: Mapping[str, tuple[pl.DataFrame, int]]
) -> dict[str, pl.DataFrame]:
    """Learn, and give each stream of tests a `prediction`. One that comes with an n ranks every nth event too.

    A wild rating counts in a test as it would in learning, so that one cannot swamp the error.
    """
    streams = [learning, *(rows for rows, _ in tests.values())]
    positions, moments = ([rows[name].to_numpy() for rows in streams] for name in (POSITION, MOMENT))
    ranked = [
        np.flatnonzero(each % every == 0) if every else each[:0]
        for each, (_, every) in zip(positions[1:], tests.values(), strict=True)
    ]
    ranked_at = np.unique(
        np.concatenate([each[rows] for each, rows in zip(positions[1:], ranked, strict=True)] or [[]])
    )
    predictions = [np.empty((3, rows.height)) for rows in streams[1:]]
    ranks = [np.full(rows.height * bool(every), np.nan) for rows, every in tests.values()]
    expiries, starts = learning[EXPIRES].to_numpy(), [0] * len(streams)

    while heads := [(p[at], m[at]) for p, m, at in zip(positions, moments, starts, strict=True) if at < len(p)]:
        position, moment = min(heads)
        model.expire(moment)
        due = expiries[starts[0] :].min(initial=model.memory.first_expiry)
        refits = [p[at] for p, m in zip(positions, moments, strict=True) if (at := m.searchsorted(due)) < len(p)]
        stop = min([*refits, *ranked_at[ranked_at.searchsorted(position, "right") :][:1]], default=None)
        ends = [len(each) if stop is None else int(each.searchsorted(stop)) for each in positions]
        pieces = [rows.slice(start, end - start) for rows, start, end in zip(streams, starts, ends, strict=True)]
        for number, rows in enumerate(ranked):
            for row in rows[(rows >= starts[number + 1]) & (rows < ends[number + 1])].tolist():
                test = streams[number + 1].row(row, named=True)
                ranks[number][row] = model.rank(test["user_id"], test["item_id"], test["rating"], moment)
        for number, found in enumerate(model.test_then_train(pieces[0], pieces[1:])):
            predictions[number][:, starts[number + 1] : ends[number + 1]] = found
        starts = ends

    return {
        name: with_series(
            _with_limited_ratings(rows, least, most),
            pl.Series("prediction", predicted),
            *[pl.Series("rank", places, nan_to_null=True)] * bool(every),
        )
        for (name, (rows, every)), (predicted, least, most), places in zip(
            tests.items(), predictions, ranks, strict=True
        )
    }


def _with_limited_ratings(rows: pl.DataFrame, least: Floats, most: Floats) -> pl.DataFrame:
    if "rating" not in rows.columns or not rows["rating"].dtype.is_numeric():
        return rows
    return with_series(rows, pl.Series("rating", floats(rows["rating"]).clip(least, most), nan_to_null=True))
