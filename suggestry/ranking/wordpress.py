"""The WordPress recommender's two rankers. Both put first the items that have a tag which the user has liked."""

import polars as pl

from suggestry.ranking.learning import fit_logistic
from suggestry.ranking.rankers import Blend, Network

MODEL = "likelihood"
_TAG_LIKELIHOOD = f"{MODEL}.tag_likelihood"


def by_tag_likelihood() -> Blend:
    return Blend(weights={_TAG_LIKELIHOOD: 1})


def by_logistic_regression(matched: pl.DataFrame) -> Network | None:
    """On the seven features alone. None if the examples are all of one class, or all alike."""
    features = matched.drop("read")
    if matched["read"].n_unique() < 2 or features.n_unique() < 2:
        return None
    return fit_logistic(features, matched["read"]).model_copy(update={"requires": _TAG_LIKELIHOOD})
