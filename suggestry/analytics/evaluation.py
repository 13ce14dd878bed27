"""The latest evaluation of a home."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

from suggestry.bundle.manifests import load_manifests
from suggestry.core.errors import SuggestryError
from suggestry.ranking.evaluation.metrics import HEADLINE_K
from suggestry.ranking.evaluation.served import TOP, TRIALS, describe_half_life
from suggestry.releases.history import live_release
from suggestry.site.home import Home
from suggestry.storage.artifacts.nodes import EVALUATION
from suggestry.storage.artifacts.records import load_records


@dataclass(frozen=True)
class Evaluation:
    results: pl.DataFrame
    curves: pl.DataFrame
    weights: pl.DataFrame
    profile: pl.DataFrame
    headline: dict[str, Any]
    chosen: dict[str, str]
    """The ranker that serves each segment of users."""
    held_out: str
    served: dict[str, Any] = field(default_factory=lambda: {"groups": {}})
    """The replayed lists' `served_quality` under `groups`, and the baseline's `half_life_minutes`."""
    trials: pl.DataFrame = field(default_factory=TRIALS.to_frame)
    candidate: str | None = None
    """The newest candidate or release that was built with it."""
    is_live: bool = False

    @property
    def subject(self) -> str:
        if not self.candidate:
            return "This measures the present data and settings, from which no candidate has been built yet."
        return f"This measures {'the live release' if self.is_live else 'candidate'} {self.candidate}."

    @property
    def served_baseline(self) -> str:
        return f"“most read” with a half-life of {describe_half_life(self.served['half_life_minutes'])}"

    @property
    def served_verdicts(self) -> dict[str, str]:
        """A sentence for `members` and for `visitors`, if they have reads to replay."""
        return {
            group: f"For {group}, what is served {_outcome(each['lead'])} “most read”: "
            f"MRR@{TOP} {each['mrr'][0]:.3f} against {each['baseline_mrr'][0]:.3f} "
            f"over {each['reads']:,} reads by {each['readers']:,} readers{_chance_caveat(each['lead'])}."
            for group, each in self.served["groups"].items()
        }

    @property
    def sizes(self) -> dict[str, int]:
        """The number of held-out users in each group."""
        users, active = self.headline["users"], self.headline.get("active")
        return {"all": users} | ({"active": active["users"], "new": users - active["users"]} if active else {})

    @property
    def loses(self) -> bool:
        return bool(self.headline["users"] and self.headline["lead"][0] < 0)

    @property
    def verdict(self) -> str:
        if not self.headline["users"]:
            return "Nobody went on to read anything new in the held-out data, so there is nothing to measure yet."
        (final, *_), (baseline, *_), lead = (self.headline[name] for name in ("final", "baseline", "lead"))
        return (
            f"The final list {_outcome(lead)} “most read lately”: NDCG@{HEADLINE_K} {final:.3f} against {baseline:.3f} "
            f"over {self.headline['users']:,} users{_chance_caveat(lead)}."
        )

    def table(self, users: str) -> list[tuple[str, str, dict[str, dict[str, float]]]]:
        """Each list's name, kind and results by `metric@k`, best first, for `all`, `active` or `new` users."""
        rows = self.results.filter(users=users).group_by("name", "kind", maintain_order=True)
        found = [
            (name, kind, {f"{each['metric']}@{each['k']}": each for each in results.iter_rows(named=True)})
            for (name, kind), results in rows
        ]
        return sorted(found, key=lambda row: -row[2][f"ndcg@{HEADLINE_K}"]["value"])


def _outcome(lead: list[float]) -> str:
    return "beats" if lead[0] > 0 else "loses to" if lead[0] < 0 else "ties with"


def _chance_caveat(lead: list[float]) -> str:
    mean, low, high = lead
    return ", which chance could explain" if mean and low <= 0 <= high else ""


NOTHING_REPLAYED = "The served lists are not measured: the log has too few reads with times to replay."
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
        manifests, live = load_manifests(db), live_release(db)
    evaluations = {name: each.facts["made_from"][EVALUATION.asset] for name, each in manifests.items()}
    candidate = next((name for name, used in evaluations.items() if used == record.result.hash), None)
    frames: dict[str, Any] = {name: home.lake.read(part) for name, part in record.result.parts.items()}
    return Evaluation(**frames, **record.result.facts, candidate=candidate, is_live=bool(live and candidate == live))
