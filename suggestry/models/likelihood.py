"""The WordPress recommender's candidates and features."""

import numpy as np
import polars as pl

from suggestry.core.arrays import Indices, Scores
from suggestry.core.matrices.products import POSTINGS, dots, strongest, top
from suggestry.core.matrices.rows import Matrix, lengths, scaled, transposed
from suggestry.core.section import Section
from suggestry.data.snapshot import Snapshot
from suggestry.models.base import Features, Pairs
from suggestry.models.facets import incidence
from suggestry.models.product import ProductModel, keys_of

_FACETS = {"category": "categories", "tag": "tags", "language": "language", "author": "authors", "blog": "source"}
FEATURES = (*(f"{facet}_likelihood" for facet in _FACETS), "title_length_error", "blog_likes_per_post")
_TERMS_PER_USER = 100
_NONE = ""
"""Stands for a missing value. No real value is the empty string."""


class Likelihood(ProductModel[Section]):
    """Items with tags that the user has liked, by tag likelihood, after Gianmario Spacagna's WordPress recommender.

    A term's likelihood is the share of the user's liked items that have it, and an item's is the mean over its terms.
    The seven features are that for category, tag, language, author and blog, how far the title's length is from the
    user's mean, and the blog's likes per post.

    Having no category, language, author or blog is a term like any other, since "uncategorised" can be half of a site.
    A missing title has the median length, and a missing blog the site's likes per post.

    >>> items = pl.DataFrame({"item_id": ["x", "y", "z"], "tags": [["bees"], ["bees", "ants"], ["stars"]]})
    >>> events = pl.DataFrame({"user_id": ["ada"], "item_id": ["x"]})
    >>> Likelihood(Snapshot.of(events=events, items=items)).recommend().select("item_id", "score", "evidence").rows()
    [('y', 0.5, 'bees')]
    """

    proposals = 10
    weight = 0.3
    provides = ("likelihoods",)

    @classmethod
    def lacks(cls, snapshot: Snapshot) -> str | None:
        described = any(snapshot.catalogue[column].count() for column in ("title", *_FACETS.values()))
        return super().lacks(snapshot) or (None if described else "titles, tags, categories, authors or sources")

    def prepare(self) -> None:
        snapshot, catalogue = self.snapshot, self.snapshot.catalogue
        self._activity, readers = np.maximum(lengths(snapshot.likes), 1), lengths(snapshot.readers)
        tags, names = incidence(catalogue["tags"])
        self._terms = {facet: incidence(_or_none(catalogue[name]))[0] for facet, name in _FACETS.items()} | {
            "tag": tags
        }
        self._shares = {facet: scaled(terms, 1 / np.maximum(lengths(terms), 1)) for facet, terms in self._terms.items()}
        # A tag with more than `POSTINGS` items keeps only its most read ones.
        followed = strongest(scaled(transposed(tags), columns=readers + 1), POSTINGS).sign()
        self.index, self.keys = transposed(self._shares["tag"]).multiply(followed).tocsr(), keys_of("tag", names)

        title = pl.col("title").str.len_chars()
        self._title_length = catalogue.select(title.fill_null(title.median()).fill_null(0)).to_series().to_numpy()
        self._usual_length = snapshot.likes @ self._title_length / self._activity
        likes = pl.when(pl.col("source").is_null()).then(pl.mean("likes")).otherwise(pl.mean("likes").over("source"))
        self._blog_likes = catalogue.with_columns(likes=readers).select(likes).to_series().to_numpy()

    def query(self, users: Indices) -> Matrix:
        return self._likelihoods(users, "tag")

    def score(self, pairs: Pairs) -> Features:
        return {"score": self._likelihood(pairs, "tag")}

    def traits(self, pairs: Pairs) -> Features:
        error = (
            np.abs(self._title_length[pairs.item] - self._usual_length[pairs.user])
            * self.snapshot.has_history[pairs.user]
        )
        values = (*(self._likelihood(pairs, facet) for facet in _FACETS), error, self._blog_likes[pairs.item])
        return dict(zip(FEATURES, values, strict=True))

    def _likelihoods(self, users: Indices, facet: str) -> Matrix:
        return scaled(top(self.snapshot.likes[users], self._terms[facet], _TERMS_PER_USER), 1 / self._activity[users])

    def _likelihood(self, pairs: Pairs, facet: str) -> Scores:
        return dots(self._likelihoods(pairs.users, facet), self._shares[facet], pairs.cells)


def _or_none(values: pl.Series) -> pl.Series:
    if values.dtype != pl.List:
        return values.fill_null(_NONE)
    return pl.select(pl.when(values.list.len() > 0).then(values).otherwise(pl.lit([_NONE]))).to_series()
