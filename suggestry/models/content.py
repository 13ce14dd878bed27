"""Content-based filtering."""

import numpy as np
import polars as pl
from scipy import sparse

from suggestry.core.arrays import Indices
from suggestry.core.matrices.memos import once_per_block
from suggestry.core.matrices.products import POSTINGS, dots, strongest, top
from suggestry.core.matrices.rows import Matrix, from_cells, lengths, scaled, transposed, unit_rows
from suggestry.core.section import Section
from suggestry.data.snapshot import Snapshot
from suggestry.models.base import Features, Pairs
from suggestry.models.facets import incidence, item_terms, lacks_content, terms_in, tf_idf
from suggestry.models.product import ProductModel, keys_of
from suggestry.models.recency import recent_likes

_PROFILE_TERMS = 200
_COMMON_TERMS = 20
"""How many of a profile's common terms are used to find candidates. They cost the most, and say the least."""


class Content(ProductModel[Section]):
    """Items whose words, tags, authors, source and year are like those that the user reads, or says they want.

    score = cos(the sum of the user's items, the item) in TF-IDF + how well the item matches their stated interests.
    It reaches items that nobody has read, and users who have read nothing.

    >>> items = pl.DataFrame({"item_id": ["x", "y"], "title": ["Bees at night", "Dark matter"]})
    >>> users = pl.DataFrame({"user_id": ["ada"], "interests": [["Wild bees"]]})
    >>> Content(Snapshot.of(items=items, users=users)).recommend().select("user_id", "item_id", "evidence").rows()
    [('ada', 'x', 'Wild bees')]
    """

    proposals = 20

    @classmethod
    def lacks(cls, snapshot: Snapshot) -> str | None:
        return lacks_content(snapshot)

    def prepare(self) -> None:
        present, names = item_terms(self.snapshot)
        self._texts, self._tags = tf_idf(present), tf_idf(incidence(self.snapshot.catalogue["tags"])[0])
        self._recent_likes = recent_likes(self.snapshot)
        self._stated = _stated_terms(self.snapshot)
        rows = np.arange(self._stated.height)
        self._stated_rows = from_cells(self._stated["user"], rows, (self.snapshot.shape[0], len(rows)))
        self._interests, self._mentions, wanted = _stated_interests(self.snapshot, self._stated, present, names)
        self.index = strongest(transposed(sparse.hstack([self._texts, self._mentions], "csr")), POSTINGS)
        self._is_common = np.bincount(self._texts.indices, minlength=names.height) > POSTINGS
        self.keys = pl.concat([names.drop("term"), keys_of("interest", wanted)])

    def query(self, users: Indices) -> Matrix:
        common, rare = (scaled(self._reading(users), columns=each) for each in (self._is_common, ~self._is_common))
        return sparse.hstack([strongest(common, _COMMON_TERMS) + rare, self._interests[users]], "csr")

    def propose(self, users: Indices, depth: int) -> pl.DataFrame:
        """The evidence of an interest is the phrase that the user typed, not the word of it that matched."""
        theirs = self._stated[self._stated_rows[users].indices]
        stated = theirs.select("user", "phrase", reason=pl.lit("interest"), evidence="term")
        found = (
            super().propose(users, depth).join(stated, ["user", "reason", "evidence"], "left", maintain_order="left")
        )
        return found.with_columns(evidence=pl.coalesce("phrase", "evidence"))

    def score(self, pairs: Pairs) -> Features:
        def likeness(likes: Matrix, vectors: Matrix) -> np.ndarray:
            return dots(_profile(likes[pairs.users], vectors), vectors, pairs.cells)

        stated = dots(self._interests[pairs.users], self._mentions, pairs.cells)
        scores = {"score": dots(self._reading(pairs.users), self._texts, pairs.cells) + stated}
        if self._tags.nnz:
            scores["tags"] = likeness(self.snapshot.likes, self._tags)
        if self._recent_likes is not None:
            scores["lately"] = likeness(self._recent_likes, self._texts)
        return scores

    @once_per_block
    def _reading(self, users: Indices) -> Matrix:
        """These users by terms: the sum of the items that each likes."""
        return _profile(self.snapshot.likes[users], self._texts)


def _profile(likes: Matrix, vectors: Matrix) -> Matrix:
    return unit_rows(top(likes, vectors, _PROFILE_TERMS))


def _stated_terms(snapshot: Snapshot) -> pl.DataFrame:
    """Each `user` and `term` of their interests, with the first `phrase` that has it.

    Interests are read in the user's language or, if they state none, in the catalogue's commonest.
    """
    usual = snapshot.catalogue["language"].mode().sort().first()
    language = pl.col("language").fill_null(pl.lit(usual, pl.String))
    phrases = snapshot.profiles.select(language, user=pl.int_range(pl.len(), dtype=pl.Int32), phrase="interests")
    phrases = phrases.explode("phrase").drop_nulls("phrase")
    found = terms_in(phrases["phrase"], phrases["language"]).sort("row", "term")
    stated = phrases[found["row"]].select("user", "phrase", term=found["term"])
    return stated.unique(["user", "term"], keep="first", maintain_order=True)


def _stated_interests(
    snapshot: Snapshot, terms: pl.DataFrame, present: Matrix, names: pl.DataFrame
) -> tuple[Matrix, Matrix, pl.Series]:
    """A users-by-terms matrix of stated interests, an items-by-terms matrix of mentions, and the terms."""
    wanted = terms["term"].unique().sort()
    numbered = wanted.to_frame().with_row_index()
    cells = terms.join(numbered, "term")
    stated = from_cells(cells["user"], cells["index"], (snapshot.shape[0], len(wanted)))
    found = names.with_row_index("column").filter(reason="word").join(numbered, "term")
    mentions = (present @ from_cells(found["column"], found["index"], (names.height, len(wanted)))).sign()
    items_with = np.bincount(mentions.indices, minlength=len(wanted))
    rarity = np.log((present.shape[0] + 2) / (items_with + 1)) * (items_with > 0)
    # A match counts for more in a short text than in a long one.
    return unit_rows(scaled(stated, columns=rarity)), scaled(mentions, np.maximum(lengths(present), 1) ** -0.25), wanted
