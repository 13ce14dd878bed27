"""The names of what a build computes."""

from typing import NamedTuple

from suggestry.data.tables import WHOLE

SERVE = "serve"
"""The cut that holds all of the data."""


class Node(NamedTuple):
    """One partition of one asset."""

    asset: str
    partition: str = WHOLE

    def __str__(self) -> str:
        return f"{self.asset}[{self.partition}]" if self.partition else self.asset


RANKED = Node("ranked_recommendations")
VALIDATED = Node("validated_recommendations")
PUBLISHED = Node("published_release")


def raw(table: str) -> str:
    return f"raw_{table}"


def filtered(table: str) -> str:
    return f"filtered_{table}"
