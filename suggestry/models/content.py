"""Content-based filtering."""

import numpy as np
import polars as pl
from scipy import sparse

from suggestry.core.arrays import Indices
from suggestry.core.text import STOP_WORDS, words
from suggestry.data.snapshot import Snapshot
from suggestry.matrices.products import POSTINGS, dots, strongest, top
from suggestry.matrices.rows import Matrix, from_cells, lengths, scaled, transposed, unit_rows
from suggestry.models.base import Features, Pairs
from suggestry.models.facets import incidence, item_terms, lacks_content, tf_idf
from suggestry.models.product import ProductModel, keys_of
from suggestry.models.recency import recent_likes
from suggestry.section import Section

_PROFILE_TERMS = 200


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
        self._interests, self._mentions, wanted = _stated_interests(self.snapshot, present, names)
        self.index = strongest(transposed(sparse.hstack([self._texts, self._mentions], "csr")), POSTINGS)
        self.keys = pl.concat([names, keys_of("interest", wanted)])

    def query(self, users: Indices) -> Matrix:
        return sparse.hstack([_profile(self.snapshot.likes[users], self._texts), self._interests[users]], "csr")

    def propose(self, users: Indices, depth: int) -> pl.DataFrame:
        """The evidence of an interest is the phrase that the user typed, not the word of it that matched."""
        phrases = self.snapshot.profiles[users].select(user=users, phrase="interests").explode("phrase")
        by_word = phrases.with_columns(reason=pl.lit("interest"), evidence=words(pl.col("phrase"))).explode("evidence")
        keys = ["user", "reason", "evidence"]
        found = (
            super().propose(users, depth).join(by_word.unique(keys, keep="first"), keys, "left", maintain_order="left")
        )
        return found.with_columns(evidence=pl.coalesce("phrase", "evidence"))

    def score(self, pairs: Pairs) -> Features:
        def likeness(likes: Matrix, vectors: Matrix) -> np.ndarray:
            return dots(_profile(likes[pairs.users], vectors), vectors, pairs.cells)

        stated = dots(self._interests[pairs.users], self._mentions, pairs.cells)
        scores = {"score": likeness(self.snapshot.likes, self._texts) + stated}
        if self._tags.nnz:
            scores["tags"] = likeness(self.snapshot.likes, self._tags)
        if self._recent_likes is not None:
            scores["lately"] = likeness(self._recent_likes, self._texts)
        return scores


def _profile(likes: Matrix, vectors: Matrix) -> Matrix:
    return unit_rows(top(likes, vectors, _PROFILE_TERMS))


def _stated_interests(snapshot: Snapshot, present: Matrix, names: pl.DataFrame) -> tuple[Matrix, Matrix, pl.Series]:
    """Users by the words of their interests, items by those words, and the words."""
    telling = words(pl.col("interests").list.join(" ")).list.filter(~pl.element().is_in(list(STOP_WORDS)))
    stated, wanted = incidence(snapshot.profiles.select(telling).to_series())
    found = (
        names.with_row_index("term")
        .filter(reason="word")
        .join(wanted.to_frame("evidence").with_row_index(), "evidence")
    )
    mentions = present @ from_cells(found["term"], found["index"], (names.height, len(wanted)))
    items_with = np.bincount(mentions.indices, minlength=len(wanted))
    rarity = np.log((present.shape[0] + 2) / (items_with + 1)) * (items_with > 0)
    # A word says more about a short text than about a long one.
    return unit_rows(scaled(stated, columns=rarity)), scaled(mentions, np.maximum(lengths(present), 1) ** -0.25), wanted
