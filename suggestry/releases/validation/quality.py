"""The quality checks: the served and the nightly lists, against “most read” and against the live release."""

from dataclasses import dataclass

from suggestry.ranking.evaluation.served import describe_half_life
from suggestry.releases.validation.measures import NO_EVENTS, Candidate, fell
from suggestry.releases.validation.verdicts import Finding, Measures
from suggestry.site.settings.releases import Thresholds

NIGHTLY = "nightly"


@dataclass(frozen=True)
class _Score:
    group: str
    """`members`, `visitors` or `NIGHTLY`."""
    readers: int
    ours: list[float]
    """The mean, and the ends of its 95% interval. `baseline` and `lead` have the same form."""
    baseline: list[float]
    lead: list[float]

    def __str__(self) -> str:
        who = "The nightly lists score NDCG@20" if self.group == NIGHTLY else f"Lists for {self.group} score MRR@10"
        return f"{who} {self.ours[0]:.3f}"

    def loses_by(self, share: float) -> bool:
        return self.lead[2] < -share * self.baseline[0]


def measure_names(group: str) -> list[str]:
    """The names under which a verdict has a group's score, its lower bound, the baseline's score and the readers."""
    if group == NIGHTLY:
        return ["ndcg", "low", "baseline", "readers"]
    return [f"{group}_{name}" for name in ("mrr", "low", "baseline", "readers")]


def against_baseline(candidate: Candidate, live: Measures, limits: Thresholds) -> Finding:
    """Compare with “most read”. Served lists get a wider margin, since their baseline is tuned and always current."""
    scores = [each for each in _scores(candidate, candidate.headline) if each.readers >= limits.min_held_out_users]
    lines, behind, blocks = [], False, False
    for score in scores:
        if score.group == NIGHTLY:
            baseline = "“most read lately”"
            blocks |= score.loses_by(limits.max_loss_to_baseline)
        else:
            baseline = f"“most read” with a half-life of {describe_half_life(candidate.served['half_life_minutes'])}"
            blocks |= candidate.follows_reading and score.loses_by(limits.max_served_loss)
        behind |= score.loses_by(limits.max_loss_to_baseline)
        lines.append(f"{score}, and {baseline} {score.baseline[0]:.3f}.")
    return Finding.of(" ".join(lines) or _too_few(candidate, limits), {}, blocks=blocks, warns=behind)


def against_live(candidate: Candidate, live: Measures, limits: Thresholds) -> Finding:
    """Compare with the live release. A fall for visitors only warns, since they are other people in each period.

    Some weeks are harder to predict than others, so a fall counts only if the baseline has not fallen with it.
    """
    lines, fallen, limit, fewest = [], set(), limits.max_quality_fall, limits.min_held_out_users
    measures: Measures = {"half_life_minutes": candidate.served["half_life_minutes"]} if candidate.served else {}
    for score in _scores(candidate, candidate.headline.get("active", candidate.headline)):
        (value, low, high), (baseline, *_), names = score.ours, score.baseline, measure_names(score.group)
        measures |= dict(zip(names, (value, low, baseline, score.readers), strict=True))
        if score.readers < fewest:
            continue
        if names[0] not in live or live.get(names[3], fewest) < fewest:
            lines.append(f"{score}.")
            continue
        live_value, live_low, live_baseline = (live[name] for name in names[:3])
        lines.append(f"{score} (live release: {live_value:.3f}).")
        if fell(high, live_low, limit) and fell(value * live_baseline, live_value * baseline, limit):
            fallen.add(score.group)
    detail = " ".join(lines) or _too_few(candidate, limits)
    return Finding.of(detail, measures, blocks=bool(fallen - {"visitors"}), warns=bool(fallen))


def _scores(candidate: Candidate, nightly: Measures) -> list[_Score]:
    scores = [
        _Score(group, each["readers"], each["mrr"], each["baseline_mrr"], each["lead"])
        for group, each in candidate.served.get("groups", {}).items()
    ]
    if nightly["users"]:
        scores.append(_Score(NIGHTLY, nightly["users"], nightly["final"], nightly["baseline"], nightly["lead"]))
    return scores


def _too_few(candidate: Candidate, limits: Thresholds) -> str:
    if not candidate.snapshot.likes.nnz:
        return NO_EVENTS
    return f"The check stands aside, since fewer than {limits.min_held_out_users:,} users have held-out reading."
