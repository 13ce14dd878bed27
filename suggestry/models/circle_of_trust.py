"""Items that a user's circle of trust has publicly endorsed."""

import polars as pl

from suggestry.core.arrays import Indices
from suggestry.core.matrices.products import strongest
from suggestry.core.matrices.rows import Matrix, from_cells
from suggestry.core.section import Section
from suggestry.data.kinds import PUBLIC_CODES
from suggestry.data.snapshot import Snapshot
from suggestry.graph.circles import Circles
from suggestry.graph.real_graph import tie_strengths
from suggestry.models.base import Learned
from suggestry.models.product import ProductModel, keys_of
from suggestry.models.recency import faded_likes

_ITEMS_PER_MEMBER = 100
_STEPS = 400
"""Fewer walk steps than Who To Follow takes, since a circle's distant members add little to an item's score."""


class CircleOfTrust(ProductModel[Section]):
    """What the user's circle of trust has liked, shared or commented on lately. What they merely read stays private.

    The circle is the top of a personalised PageRank from the user, over ties weighted by `real_graph`.
    score(u, i) = the sum of the PageRank of its members who acted on i, halved for every 30 days since.
    """

    steady = False
    proposals = 20
    weight = 0.3

    @classmethod
    def lacks(cls, snapshot: Snapshot) -> str | None:
        public = snapshot.interactions["kind"].is_in(PUBLIC_CODES).any()
        return None if snapshot.follows.height and public else "follows together with likes, shares or comments"

    def fit(self) -> Learned:
        return {"strengths": tie_strengths(self.snapshot)}

    def prepare(self) -> None:
        snapshot = self.snapshot
        public = snapshot.interactions.filter(pl.col("kind").is_in(PUBLIC_CODES))
        endorsed = from_cells(public["user"], public["item"], snapshot.shape).sign()
        self.index = strongest(endorsed.multiply(faded_likes(snapshot, 30, undated=1)).tocsr(), _ITEMS_PER_MEMBER)
        self.keys = keys_of("circle", pl.repeat(None, snapshot.shape[0], dtype=pl.String, eager=True))
        self._circles = Circles(self.learned["strengths"], snapshot.user_ids, _STEPS)

    def query(self, users: Indices) -> Matrix:
        return self._circles.of(users)
