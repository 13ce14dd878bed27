"""What a candidate does to the lists: their quality, freshness, coverage, and how personal they are."""

from collections.abc import Iterator
from dataclasses import dataclass

from suggestry.pipeline.samples import Exposure
from suggestry.ranking.evaluation.served import describe_half_life
from suggestry.releases.validation.quality import NIGHTLY, measure_names
from suggestry.releases.validation.verdicts import Measures

_NOTABLE = 0.1


@dataclass(frozen=True)
class Effect:
    name: str
    meaning: str
    candidate: float
    live: float | None
    style: str
    """Formats either figure."""
    trend: str
    """`better`, `worse`, or empty if there is no clear difference."""

    def show(self, figure: float | None) -> str:
        return "" if figure is None else self.style.format(figure)


def on_quality(new: Measures, old: Measures, fewest_readers: int) -> Iterator[Effect]:
    """The effects on quality, from what `quality_against_live` measured of the candidate and the live release."""
    for group in ("members", "visitors", NIGHTLY):
        score, low, baseline, readers = measure_names(group)
        if score not in new:
            continue
        if group == NIGHTLY:
            name, metric, rival = "Nightly lists", "NDCG@20", "Most read lately"
        else:
            name, metric = f"Quality for {group}", "MRR@10"
            rival = f"Most read (half-life {describe_half_life(new['half_life_minutes'])})"
        over = f" over {new[readers]:,} readers" if readers in new else ""
        meaning, trend = f"{metric}{over}. {rival}: {new[baseline]:.3f}.", ""
        if score in old and min(each.get(readers, fewest_readers) for each in (new, old)) < fewest_readers:
            meaning += " There are too few readers to compare with the live release."
        elif score in old and abs(new[score] - old[score]) > sum(each[score] - each[low] for each in (new, old)):
            # The two are of different periods, so a change counts only if it also holds against each one's baseline.
            trend = _trend(new[score], old[score])
            trend = trend if trend == _trend(new[score] * old[baseline], old[score] * new[baseline]) else ""
        yield Effect(name, meaning, new[score], old.get(score), "{:.3f}", trend)


def on_exposure(new: Exposure, old: Exposure | None) -> Iterator[Effect]:
    if new.median_age_days is not None:
        ages = new.median_age_days, old.median_age_days if old else None
        trend = _trend(*ages, more_is_better=False)
        yield Effect("Freshness", "The median age of what is shown.", *ages, "{:,.1f} days", trend)
    counts = len(new.shares), len(old.shares) if old else None
    yield Effect("Coverage", "Different items on the first pages.", *counts, "{:,} items", _trend(*counts))
    shares = 1 - new.sameness, 1 - old.sameness if old else None
    meaning = "The share of a first page that another reader's lacks."
    yield Effect("How personal", meaning, *shares, "{:.0%}", _trend(*shares))


def _trend(candidate: float, live: float | None, *, more_is_better: bool = True) -> str:
    """`better` or `worse`, if a figure has moved by more than a tenth."""
    if live is None or abs(candidate - live) <= _NOTABLE * live:
        return ""
    return "better" if (candidate > live) == more_is_better else "worse"
