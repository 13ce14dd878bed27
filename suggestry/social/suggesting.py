"""Who To Follow: the item ranker's machinery, on a snapshot whose items are the users."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from suggestry.data.cuts import Cut
from suggestry.data.holdout import MOST_USERS
from suggestry.data.snapshot import Snapshot
from suggestry.matrices.rows import Indices, Matrix, in_blocks, lengths, row_of_each_cell, scaled, unit_rows
from suggestry.models.base import DEPTH, Model
from suggestry.models.ease import Ease
from suggestry.models.popular import Popular
from suggestry.models.user_cf import UserCF
from suggestry.ranking.contest import Examples, hold_contest
from suggestry.ranking.examples import list_examples, matched_examples
from suggestry.ranking.lists import Lister
from suggestry.ranking.pool import Sources
from suggestry.ranking.rules import RuleSettings
from suggestry.social.people import FollowBack, FriendsOfFriends, PeopleModel, SharedReading, TrustSalsa

MODELS: dict[str, type[Model[Any]]] = {
    "follow_back": FollowBack,
    "friends_of_friends": FriendsOfFriends,
    "salsa": TrustSalsa,
    "shared_reading": SharedReading,
    "user_cf": UserCF,
    "ease": Ease,
    "popular": Popular,
}
_REASONS = {"read_together": "followed_together", "popular": "much_followed", "discipline": "much_followed_in"}
_CUTS = 4


@dataclass(frozen=True)
class Suggestions:
    snapshot: Snapshot
    lists: pl.DataFrame
    """`RANKED` rows, whose `item` n is user n + 1."""
    similar: pl.DataFrame
    """Each `user`'s most similar `other` users, with their `score`, best first."""
    chosen: dict[str, str]


def suggest_people(site: Snapshot, strengths: Matrix) -> Suggestions:
    tastes = unit_rows(scaled(site.likes, columns=np.maximum(lengths(site.readers), 1) ** -0.25))
    given = {"strengths": strengths, "tastes": tastes}
    follows = pl.DataFrame(
        {
            "user_id": site.user_ids.gather(site.follows["user"]),
            "item_id": site.user_ids.gather(site.follows["followed"]),
        }
    )

    def sources(snapshot: Snapshot, users: Indices) -> Sources:
        models = {
            name: model(snapshot, learned=given if issubclass(model, PeopleModel) else None)
            for name, model in MODELS.items()
        }
        return Sources(snapshot, models, {name: model.candidates(users) for name, model in models.items()})

    examples = []
    for share in reversed(range(_CUTS)):  # The last one is tried on.
        kept, held = Cut("follows", share=share).divide(follows)
        snapshot = _as_items(site, kept if kept.height else follows)
        labels = pl.DataFrame([snapshot.user_numbers(held["user_id"]), snapshot.item_numbers(held["item_id"])])
        users = labels["user"].unique().sort()
        users = users.sample(min(len(users), MOST_USERS), seed=share).sort()
        labels, fitted = labels.filter(pl.col("user").is_in(users.implode())), sources(snapshot, users.to_numpy())
        examples.append(Examples(list_examples(fitted, labels), matched_examples(fitted, labels)))
    weights = {name: model.weight for name, model in MODELS.items()}
    contest = hold_contest(examples[:-1], examples[-1], fitted, labels, weights, RuleSettings())

    everyone, snapshot = np.arange(site.shape[0], dtype=np.int32), _as_items(site, follows)
    serving = sources(snapshot, everyone)
    lists = Lister(serving, RuleSettings()).lists(everyone, contest.shipped)
    return Suggestions(
        snapshot, lists.with_columns(pl.col("reason").replace(_REASONS)), _similar(serving, everyone), contest.chosen
    )


def _as_items(site: Snapshot, follows: pl.DataFrame) -> Snapshot:
    """Each user is the author of the item that they are, so that nobody is suggested to themselves."""
    users = site.profiles[1:]
    return Snapshot.of(
        events=follows, users=users, items=users.select(item_id="user_id", author_ids=pl.concat_list("user_id"))
    )


def _similar(sources: Sources, everyone: Indices) -> pl.DataFrame:
    """SALSA's hubs or, for someone who follows nobody, those who read alike."""
    salsa, reading = sources.models["salsa"], sources.models["shared_reading"]
    assert isinstance(salsa, TrustSalsa) and isinstance(reading, SharedReading)  # noqa: PT018

    def block(users: Indices) -> pl.DataFrame:
        hubs, _ = salsa.circles.hubs_and_authorities(users)
        found = hubs + scaled(reading.query(users), lengths(hubs) == 0)
        return pl.DataFrame(
            {"user": users[row_of_each_cell(found)], "other": found.indices.astype(np.int32), "score": found.data}
        )

    rows = pl.concat(in_blocks(block, everyone)).filter(pl.col("user") != pl.col("other"))
    return (
        rows.sort("user", "score", "other", descending=[False, True, False])
        .group_by("user", maintain_order=True)
        .head(DEPTH)
    )
