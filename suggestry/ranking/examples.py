"""What rankers learn from: features from a cut's snapshot, and labels from its held-out part."""

from typing import NamedTuple

import numpy as np
import polars as pl

from suggestry.core.arrays import Indices
from suggestry.core.matrices.rows import from_cells, in_blocks
from suggestry.models.base import Pairs
from suggestry.ranking.pool import FittedModels

_NEGATIVES_KEPT = 0.25


class Examples(NamedTuple):
    """The training examples of one cut."""

    lists: pl.DataFrame
    matched: pl.DataFrame


def list_examples(sources: FittedModels, labels: pl.DataFrame) -> pl.DataFrame:
    """Training rows of `user`, `read` and the features: every positive, and a sample of the negatives.

    A user whose pool has no positive is left out.
    """
    read = from_cells(labels["user"], labels["item"], sources.snapshot.shape)

    def examples(users: Indices) -> pl.DataFrame:
        pairs = sources.pool(users, sources.proposals(users))
        hit = pairs.cells.multiply(read[users]).sign() + pairs.cells.sign()
        is_read = hit.data > 1
        useful = np.bincount(pairs.row, is_read, len(users))[pairs.row] > 0
        kept = useful & (is_read | (np.random.default_rng(users[:1]).random(len(is_read)) < _NEGATIVES_KEPT))
        columns = {"user": pairs.user, "read": is_read} | sources.features(pairs)
        # Scores are logarithms and shares, which fit in 16 bits. Traits can be of any size, so they keep 32.
        scores = [name for name in columns if f"{name.removesuffix('/best')}/best" in columns]
        rows = np.flatnonzero(kept)
        found = pl.DataFrame({name: values[rows] for name, values in columns.items()})
        return found.cast(dict.fromkeys(scores, pl.Float16))

    users = labels["user"].unique().sort().to_numpy()
    return pl.concat(in_blocks(examples, users[sources.snapshot.has_history[users]]))


def matched_examples(sources: FittedModels, labels: pl.DataFrame) -> pl.DataFrame:
    """Training rows of `read` and the WordPress features: every like, and about as many negatives.

    The negatives are the likes with their users shuffled, so each user and item is equally common in both classes.
    """
    if not (model := sources.provider("likelihoods")):
        return pl.DataFrame(schema={"read": pl.Boolean})
    shape, (user, item) = sources.snapshot.shape, (labels[name].to_numpy() for name in ("user", "item"))
    likes, shuffled = from_cells(user, item, shape), from_cells(np.random.default_rng(0).permutation(user), item, shape)
    others = (shuffled - shuffled.multiply((likes + sources.snapshot.excluded).sign())).tocsr()
    others.eliminate_zeros()
    users = np.unique(user)
    classes = [(True, Pairs(users, likes[users])), (False, Pairs(users, others[users]))]
    return pl.concat(
        pl.DataFrame({f"{model}.{name}": values for name, values in sources.models[model].traits(pairs).items()})
        .cast(pl.Float32)
        .with_columns(read=np.full(pairs.cells.nnz, read))
        for read, pairs in classes
    )
