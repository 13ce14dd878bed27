"""The names of what a build computes."""

from typing import NamedTuple

from suggestry.data.tables import WHOLE

SNAPSHOTS, EXAMPLES = "snapshots", "training_examples"
"""These assets, and the models, are partitioned by cut."""
READ_EXAMPLES, IMPRESSION_EXAMPLES = "read_examples", "impression_examples"
"""What the live ranker learns from. They are partitioned by cut too."""

SPARSE = "sparse"
"""The partition of raw and filtered events that days with few rows share."""


class Node(NamedTuple):
    """One partition of one asset."""

    asset: str
    partition: str = WHOLE

    def __str__(self) -> str:
        return f"{self.asset}[{self.partition}]" if self.partition else self.asset


EMBEDDINGS = Node("embeddings")
SEARCH = Node("search_index")
WHO_TO_FOLLOW = Node("who_to_follow")
FOLLOW_RANKER = Node("who_to_follow_ranker")
LIVE_RANKER = Node("live_ranker")
TRAINING_RANKERS = Node("training_rankers")
RANKER = Node("ranker")
EVALUATION = Node("evaluation")
RANKED = Node("ranked_recommendations")
VALIDATED = Node("validated_recommendations")
PUBLISHED = Node("published_release")


def raw(table: str) -> str:
    return f"raw_{table}"


def filtered(table: str) -> str:
    return f"filtered_{table}"
