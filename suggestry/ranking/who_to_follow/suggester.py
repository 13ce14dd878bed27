"""Train and run Who To Follow, by ranking a snapshot whose items are the users."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self, cast

import numpy as np
import polars as pl
from scipy import sparse

from suggestry.core.arrays import Indices
from suggestry.core.matrices.products import top
from suggestry.core.matrices.rows import Matrix, from_cells, in_blocks, lengths
from suggestry.data.cuts import Cut
from suggestry.data.holdout import MOST_USERS
from suggestry.data.snapshot import Snapshot
from suggestry.models.base import DEPTH, Learned, Model
from suggestry.models.ease import Ease
from suggestry.models.popular import Popular
from suggestry.models.product import best_first
from suggestry.models.user_cf import UserCF, tastes_of
from suggestry.ranking.examples import Examples, list_examples, matched_examples
from suggestry.ranking.list_builder import ListBuilder
from suggestry.ranking.pool import FittedModels
from suggestry.ranking.rankers import Ranker
from suggestry.ranking.rules import RuleSettings
from suggestry.ranking.selection import learn_rankers, select_rankers
from suggestry.ranking.who_to_follow.sources import FollowBack, FriendsOfFriends, PeopleModel, SharedReading, TrustSalsa

MODELS: dict[str, type[Model[Any]]] = {
    "follow_back": FollowBack,
    "friends_of_friends": FriendsOfFriends,
    "salsa": TrustSalsa,
    "shared_reading": SharedReading,
    "user_cf": UserCF,
    "ease": Ease,
    "popular": Popular,
}
SIMILAR = pl.Schema({"user": pl.Int32, "other": pl.Int32, "score": pl.Float32})
"""Each user's most similar other users, best first."""
_REASONS = {"read_together": "followed_together", "popular": "much_followed", "discipline": "much_followed_in"}
_SAMPLES = 4


@dataclass(frozen=True)
class People:
    """The parts of a snapshot that Who To Follow needs, so that the rest can be freed."""

    profiles: pl.DataFrame
    follows: pl.DataFrame
    """The `user_id` of each follower, and as `item_id` whom they follow."""
    given: Learned
    """The `learned` that every `PeopleModel` is given."""

    @classmethod
    def of(cls, site: Snapshot, strengths: Matrix) -> Self:
        follower, followed = (site.user_ids.gather(end) for end in site.follows["user", "followed"])
        follows = pl.DataFrame({"user_id": follower, "item_id": followed})
        return cls(site.profiles[1:], follows, {"strengths": strengths, "tastes": tastes_of(site)})

    def as_items(self, follows: pl.DataFrame) -> Snapshot:
        """A snapshot with the users as items.

        Each is the author of their own item, so nobody is suggested to themselves.
        """
        items = self.profiles.select(item_id="user_id", author_ids=pl.concat_list("user_id"))
        return Snapshot.of(events=follows, users=self.profiles, items=items)


class Suggester:
    def __init__(self, people: People, snapshot: Snapshot, ease: Learned, rankers: Mapping[str, Ranker]) -> None:
        """`snapshot` is the people `as_items`, `ease` is fitted to it, and `rankers` are keyed by segment of users."""
        self._sources = _sources(snapshot, people.given, ease)
        self._builder, self._rankers = ListBuilder(snapshot, RuleSettings()), rankers

    def suggest(self, users: Indices) -> tuple[pl.DataFrame, pl.DataFrame]:
        """`RANKED` rows, whose `item` n is user n + 1, and `SIMILAR` rows."""

        def block(users: Indices) -> tuple[pl.DataFrame, pl.DataFrame]:
            lists = self._builder.block_of_lists(self._sources, users, self._rankers)
            return lists.with_columns(pl.col("reason").replace(_REASONS)), self._similar(users)

        lists, similar = zip(*in_blocks(block, users), strict=True)
        return pl.concat(lists), pl.concat(similar)

    def _similar(self, users: Indices) -> pl.DataFrame:
        """SALSA's hubs or, for someone who follows nobody, those who read alike."""
        salsa = cast(TrustSalsa, self._sources.models["salsa"])
        reading = cast(SharedReading, self._sources.models["shared_reading"])
        hubs, _ = salsa.circles.hubs_and_authorities(users)
        lone = np.flatnonzero(lengths(hubs) == 0)
        found = hubs + from_cells(lone, np.arange(len(lone)), (len(users), len(lone))) @ reading.query(users[lone])
        itself = from_cells(np.arange(len(users)), users, found.shape)
        best = top(sparse.eye_array(len(users), format="csr"), found, DEPTH, itself)
        return best_first(users, best).rename({"item": "other"})


def train(people: People) -> pl.DataFrame:
    """The ranker for each segment of users, as `RankerSelection.frame` gives them.

    They are trained on all samples of held-out follows but the last, and chosen on the last. A large cut yields
    several samples.
    """
    examples: list[Examples] = []
    while True:
        share = _SAMPLES - 1 - len(examples)
        kept, held = Cut("follows", share=share).divide(people.follows)
        sources = _sources(people.as_items(kept if kept.height else people.follows), people.given)
        for labels in _samples(sources.snapshot, held, seed=share):
            examples.append(Examples(list_examples(sources, labels), matched_examples(sources, labels)))
            if len(examples) == _SAMPLES:
                return _choose(examples[:-1], examples[-1], sources, labels)
        del sources  # Free the memory before the next cut's models are fitted.


def _choose(training: list[Examples], latest: Examples, sources: FittedModels, labels: pl.DataFrame) -> pl.DataFrame:
    learnt, weights = learn_rankers(training), {name: model.weight for name, model in MODELS.items()}
    found = select_rankers(learnt, lambda: [latest, *training], sources, labels, weights, RuleSettings())
    return found.frame(found.retrained)


def _samples(snapshot: Snapshot, held: pl.DataFrame, seed: int) -> Iterator[pl.DataFrame]:
    """The held-out follows of `MOST_USERS` users at a time, or of all if they are fewer."""
    labels = snapshot.numbers_of(held)
    users = labels["user"].unique().sort().sample(fraction=1, shuffle=True, seed=seed)
    for number in range(max(len(users) // MOST_USERS, 1)):
        yield labels.filter(pl.col("user").is_in(users.slice(number * MOST_USERS, MOST_USERS).implode()))


def _sources(snapshot: Snapshot, given: Learned, ease: Learned | None = None) -> FittedModels:
    learned = {name: given for name, model in MODELS.items() if issubclass(model, PeopleModel)}
    learned["ease"] = ease or Ease(snapshot).learned  # First, since fitting it takes the most memory.
    return FittedModels(snapshot, {name: model(snapshot, learned=learned.get(name)) for name, model in MODELS.items()})
