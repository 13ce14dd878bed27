"""Sources of people to follow. They see a snapshot whose items are the users, and whose likes are the follows."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np
import polars as pl
from scipy import sparse

from suggestry.core.arrays import Indices
from suggestry.core.matrices.memos import once_each, once_per_block
from suggestry.core.matrices.products import POSTINGS, dots, strongest, terms, top, totals
from suggestry.core.matrices.rows import Matrix, lengths, row_sums, scaled, transposed, with_values
from suggestry.core.section import Section
from suggestry.data.snapshot import Snapshot
from suggestry.graph.circles import Circles
from suggestry.models.base import Features, Pairs
from suggestry.models.product import ProductModel, keys_of


@once_each
def _follow_graph(snapshot: Snapshot) -> tuple[Matrix, Matrix, Matrix]:
    """Three matrices: the map from user numbers to item numbers, who follows whom, and its transpose."""
    users, items = snapshot.shape
    as_items = sparse.eye_array(users, items, k=-1, dtype=np.float32, format="csr")
    follows = (snapshot.likes @ transposed(as_items)).sorted_indices()
    return as_items, follows, transposed(follows)


class PeopleModel(ProductModel[Section]):
    """A model that scores users. It is given `learned`: `strengths` (users by users) and `tastes` (users by articles).

    User n is item n - 1, since `ANYONE` is no item.
    """

    reason: ClassVar[str]

    def prepare(self) -> None:
        self.index, self.follows, self.followers = _follow_graph(self.snapshot)
        self.keys = keys_of(self.reason, pl.repeat(None, self.snapshot.shape[0], dtype=pl.String, eager=True))

    @abstractmethod
    def query(self, users: Indices) -> Matrix:
        """The scores, with a row for each of `users` and a column for every user."""


class FollowBack(PeopleModel):
    """The user's followers, starting with those who follow the fewest people."""

    reason = "follows_you"
    proposals = 100
    weight = 3

    def prepare(self) -> None:
        super().prepare()
        follows, followers = lengths(self.follows), lengths(self.followers)
        mutual = row_sums(self.follows.multiply(self.followers).tocsr())
        self._choosiness = np.maximum(follows, 1) ** -0.1
        self._traits = {
            "follows": np.log1p(follows),
            "followers": np.log1p(followers),
            "returns_follows": (mutual + 0.5) / (followers + 1),
            "is_followed_back": (mutual + 0.5) / (follows + 1),
        }

    def query(self, users: Indices) -> Matrix:
        return strongest(scaled(self.followers[users], columns=self._choosiness), POSTINGS)

    def traits(self, pairs: Pairs) -> Features:
        theirs = {f"their_{name}": values[pairs.item + 1] for name, values in self._traits.items()}
        return theirs | {f"own_{name}": values[pairs.user] for name, values in self._traits.items()}


class FriendsOfFriends(PeopleModel):
    """People followed by those whom the user follows. A follow by someone who follows many people counts for less."""

    reason = "followed_by"
    proposals = 60

    def prepare(self) -> None:
        super().prepare()
        self._vouches = strongest(scaled(self.follows, np.maximum(lengths(self.follows), 1) ** -0.5), POSTINGS)
        self._rarity = np.maximum(lengths(self.follows) + lengths(self.followers), 1) ** -0.5
        self._to_followed = strongest(self.follows, POSTINGS)[:, 1:]
        self._to_followers = strongest(self.followers, POSTINGS)[:, 1:]

    @once_per_block
    def query(self, users: Indices) -> Matrix:
        return top(self.follows[users], self._vouches, POSTINGS)

    def score(self, pairs: Pairs) -> Features:
        """The main score, and one for each of the other three directions that a path of two follows can take."""
        out, back = (scaled(each[pairs.users], columns=self._rarity) for each in (self.follows, self.followers))
        shapes = {
            "same_choices": (out, self._to_followers),
            "same_followers": (back, self._to_followed),
            "two_back": (back, self._to_followers),
        }
        return super().score(pairs) | {name: totals(*shape, pairs.cells) for name, shape in shapes.items()}


class TrustSalsa(PeopleModel):
    """The authorities of SALSA on the user's circle of trust."""

    reason = "circle_follows"
    proposals = 40

    def prepare(self) -> None:
        super().prepare()
        self.circles = Circles(self.follows.multiply(self.learned["strengths"]).tocsr(), self.snapshot.user_ids)

    def query(self, users: Indices) -> Matrix:
        return self.circles.hubs_and_authorities(users)[1]


class SharedReading(PeopleModel):
    """People who read what the user reads. It gives a start to someone who follows nobody."""

    reason = "reads_alike"
    proposals = 20
    weight = 0.3

    def prepare(self) -> None:
        super().prepare()
        self._readers = strongest(transposed(self.learned["tastes"]), POSTINGS)
        self._of_items = self.learned["tastes"][1:]

    @once_per_block
    def query(self, users: Indices) -> Matrix:
        tastes = self.learned["tastes"][users]
        alike = top(tastes, self._readers, 200)
        return with_values(alike, alike.data * (terms(tastes, self._readers, alike).number >= FEWEST_IN_COMMON))

    def score(self, pairs: Pairs) -> Features:
        return {"score": dots(self.learned["tastes"][pairs.users], self._of_items, pairs.cells)}


FEWEST_IN_COMMON = 3
"""The fewest items that two users must share before one is suggested to the other for their reading."""
