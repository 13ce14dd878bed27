"""The latest evaluation of a home."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from suggestry.artifacts.nodes import EVALUATION
from suggestry.artifacts.records import load_records
from suggestry.errors import SuggestryError
from suggestry.evaluation.metrics import HEADLINE_K
from suggestry.home import Home


@dataclass(frozen=True)
class Evaluation:
    results: pl.DataFrame
    curves: pl.DataFrame
    weights: pl.DataFrame
    profile: pl.DataFrame
    trials: pl.DataFrame
    served: dict[str, Any]
    """The replayed lists' `served_quality` under `groups`, and the baseline's `half_life_minutes`."""
    headline: dict[str, Any]
    chosen: dict[str, str]
    """The ranker that serves each segment of users."""
    held_out: str

    @property
    def loses(self) -> bool:
        return bool(self.headline["users"] and self.headline["lead"][0] < 0)

    @property
    def verdict(self) -> str:
        if not self.headline["users"]:
            return "Nobody went on to read anything new in the held-out data, so there is nothing to measure yet."
        (final, *_), (baseline, *_), (lead, low, high) = (self.headline[name] for name in ("final", "baseline", "lead"))
        outcome = "beats" if lead > 0 else "loses to" if lead < 0 else "ties with"
        doubt = ", which chance could explain" if lead and low <= 0 <= high else ""
        return (
            f"The final list {outcome} “most read lately”: NDCG@{HEADLINE_K} {final:.3f} against {baseline:.3f} "
            f"over {self.headline['users']:,} users{doubt}."
        )

    def table(self, users: str) -> list[tuple[str, str, dict[str, dict[str, float]]]]:
        """Each list's name, kind and results by `metric@k`, best first, for `all`, `active` or `new` users."""
        rows = self.results.filter(users=users).group_by("name", "kind", maintain_order=True)
        found = [
            (name, kind, {f"{each['metric']}@{each['k']}": each for each in results.iter_rows(named=True)})
            for (name, kind), results in rows
        ]
        return sorted(found, key=lambda row: -row[2][f"ndcg@{HEADLINE_K}"]["value"])


SHOWN = {
    "ndcg@20": "NDCG@20",
    "recall@20": "Recall@20",
    "precision@10": "Precision@10",
    "map@100": "MAP@100",
    "coverage@20": "Coverage@20",
    "novelty@20": "Novelty@20",
}
"""The columns of a printed table. `Evaluation.results` has every metric at every cut-off."""


def load_evaluation(home: Home) -> Evaluation:
    with home.state.read() as db:
        if not (record := load_records(db, asset=EVALUATION.asset).get(EVALUATION)):
            raise SuggestryError("There is no evaluation yet. `suggestry evaluate` makes one.")
    frames: dict[str, Any] = {name: home.lake.read(part) for name, part in record.result.parts.items()}
    return Evaluation(**frames, **record.result.facts)
