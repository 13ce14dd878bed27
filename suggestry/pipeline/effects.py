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
    more_is_better: bool = True

    def show(self, figure: float | None) -> str:
        return "" if figure is None else self.style.format(figure)

    @property
    def trend(self) -> str:
        """`better` or `worse`, if the figure has moved by more than a tenth."""
        if self.live is None or abs(self.candidate - self.live) <= _NOTABLE * self.live:
            return ""
        return "better" if (self.candidate > self.live) == self.more_is_better else "worse"


def on_quality(new: Measures, old: Measures) -> Iterator[Effect]:
    """From what `quality_against_live` measured of each."""
    for group in ("members", "visitors", NIGHTLY):
        score, _, baseline, readers = measure_names(group)
        if score not in new:
            continue
        if group == NIGHTLY:
            name, metric, rival = "Nightly lists", "NDCG@20", "Most read lately"
        else:
            name, metric = f"Quality for {group}", "MRR@10"
            rival = f"Most read (half-life {describe_half_life(new['half_life_minutes'])})"
        over = f" over {new[readers]:,} readers" if readers in new else ""
        yield Effect(name, f"{metric}{over}. {rival}: {new[baseline]:.3f}.", new[score], old.get(score), "{:.3f}")


def on_exposure(new: Exposure, old: Exposure | None) -> Iterator[Effect]:
    if new.median_age_days is not None:
        ages = new.median_age_days, old.median_age_days if old else None
        yield Effect("Freshness", "The median age of what is shown.", *ages, "{:,.1f} days", more_is_better=False)
    counts = len(new.shares), len(old.shares) if old else None
    yield Effect("Coverage", "Different items on the first pages.", *counts, "{:,} items")
    personal = 1 - new.sameness, 1 - old.sameness if old else None
    yield Effect("How personal", "The share of a first page that another reader's lacks.", *personal, "{:.0%}")
