"""Items by the people to whom a user has strong ties."""

from suggestry.core.arrays import Indices
from suggestry.core.matrices.products import POSTINGS, strongest
from suggestry.core.matrices.rows import Matrix, from_cells
from suggestry.core.section import Section
from suggestry.data.snapshot import Snapshot
from suggestry.graph.real_graph import tie_strengths
from suggestry.models.base import Learned
from suggestry.models.product import ProductModel, keys_of


class RealGraph(ProductModel[Section]):
    """The strength of each tie between users, learnt as in Twitter's RealGraph, and the items that strong ties wrote.

    score(u, i) = the sum, over i's authors v, of the chance that u acts on one of v's items in the next period.
    """

    steady = False
    proposals = 10
    weight = 0.3
    provides = ("ties",)

    @classmethod
    def lacks(cls, snapshot: Snapshot) -> str | None:
        return None if snapshot.follows.height or snapshot.authorship.height else "follows, or authors who are users"

    def fit(self) -> Learned:
        return {"strengths": tie_strengths(self.snapshot)}

    def prepare(self) -> None:
        written = self.snapshot.authorship
        self.index = strongest(from_cells(written["user"], written["item"], self.snapshot.shape), POSTINGS)
        self.keys = keys_of("tie", self.snapshot.user_ids)

    def query(self, users: Indices) -> Matrix:
        return self.ties()[users]

    def ties(self) -> Matrix:
        return self.learned["strengths"]
