"""The sanity checks. Each says what it measured and, if it fails, what to look at."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

import polars as pl

from suggestry.settings.releases import Thresholds
from suggestry.validation.measures import DailyVolume, Headline, ListStatistics
from suggestry.validation.verdicts import Measures


class Finding(NamedTuple):
    passed: bool
    detail: str
    measures: Measures


@dataclass(frozen=True)
class Check:
    description: str
    advice: str
    judge: Callable[[ListStatistics, Measures, Thresholds], Finding]
    """Takes the lists, what this check measured on the live release (nothing, if there is none), and the limits."""
    waivable: bool = True


def _integrity(description: str, kind: str, fault: str) -> Check:
    def judge(lists: ListStatistics, live: Measures, limits: Thresholds) -> Finding:
        faults = lists.faults[kind]
        return Finding(not faults, f"{faults:,} of {lists.rows:,} recommendations {fault}.", {"faults": faults})

    advice = "This is a fault in the code that made the lists: start at the first model that fails this check."
    return Check(description, advice, judge, waivable=False)


def _quality(description: str, compare: Callable[[Headline, Measures, Thresholds], Finding]) -> Check:
    def judge(lists: ListStatistics, live: Measures, limits: Thresholds) -> Finding:
        result = lists.evaluation or {}
        if result["users"] < limits.min_held_out_users:
            return Finding(True, f"Only {result['users']:,} users have held-out reading, too few to tell.", {})
        return compare(result, live, limits)

    advice = "Look at `suggestry evaluate` for the model that has fallen, and at recent changes to the settings."
    return Check(description, advice, judge)


def _allowance(lists: ListStatistics, limits: Thresholds) -> float:
    return limits.model_allowance if lists.evaluation is None else 1


def _fell(now: float, live: float | None, limit: float) -> bool:
    return live is not None and now < live * (1 - limit)


def _against(live: float | None, style: str = ",") -> str:
    return "" if live is None else f" (live release: {live:{style}})"


def _enough_recommendations(lists: ListStatistics, live: Measures, limits: Thresholds) -> Finding:
    served = lists.lengths.filter(pl.col("length") > 0)
    length, possible = served.select(pl.col("length").mean(), pl.col("capacity").mean()).fill_null(0).row(0)
    needed = min(limits.min_recommendations, possible) * _allowance(lists, limits)
    passed = length >= needed and not _fell(length, live.get("length"), limits.max_fall)
    detail = f"A list has {length:.1f} items on average{_against(live.get('length'), '.1f')}; {needed:.1f} are needed."
    return Finding(passed, detail, {"length": length})


def _enough_users(lists: ListStatistics, live: Measures, limits: Thresholds) -> Finding:
    has_list = pl.col("length") > 0
    served, servable = lists.lengths.filter(has_list).height, lists.lengths.filter(pl.col("capacity") > 0)
    share = servable.filter(has_list).height / servable.height if servable.height else 1
    needed = limits.min_users_served * _allowance(lists, limits)
    passed = share >= needed and not _fell(served, live.get("users"), limits.max_fall)
    detail = (
        f"{served:,} users have a list{_against(live.get('users'))}: "
        f"{share:.0%} of those who could, where {needed:.0%} are needed."
    )
    return Finding(passed, detail, {"users": served})


def _coverage(lists: ListStatistics, live: Measures, limits: Thresholds) -> Finding:
    items = lists.coverage()
    detail = f"The top tens hold {items:,} different items{_against(live.get('items'))}."
    return Finding(not _fell(items, live.get("items"), limits.max_coverage_fall), detail, {"items": items})


def _sameness(lists: ListStatistics, live: Measures, limits: Thresholds) -> Finding:
    share, before = lists.sameness(), live.get("share")
    detail = f"Two readers have {share:.0%} of their top tens in common{_against(before, '.0%')}."
    return Finding(before is None or share <= before + limits.max_sameness_rise, detail, {"share": share})


def _input_volume(lists: ListStatistics, live: Measures, limits: Thresholds) -> Finding:
    sizes = lists.snapshot.summary.drop("now", "middle_rating").row(0, named=True)
    volume = DailyVolume.of(lists.snapshot)
    falls = [
        f"{table} fell from {live[table]:,} to {size:,}"
        for table, size in sizes.items()
        if _fell(size, live.get(table), limits.max_fall)
    ]
    if checked_until := live.get("last_complete_day"):
        for day in volume.complete_days_after(date.fromisoformat(checked_until)):
            events, usual = volume.events.get(day, 0), volume.usual(day)
            if usual >= limits.min_daily_events and _fell(events, usual, limits.max_daily_fall):
                falls.append(
                    f"{day} has {events:,} event{'s' * (events != 1)} where such a day has had at least {usual:,}"
                )
    summary = ", ".join(f"{size:,} {table}" for table, size in sizes.items())
    last_day = volume.last_complete_day and volume.last_complete_day.isoformat()
    detail = f"The input has shrunk: {'; '.join(falls[:5])}." if falls else f"The input has {summary}."
    return Finding(not falls, detail, sizes | {"last_complete_day": last_day})


def _against_baseline(result: Headline, live: Measures, limits: Thresholds) -> Finding:
    (final, *_), (baseline, *_), (*_, lead_at_most) = result["final"], result["baseline"], result["lead"]
    detail = f"On held-out data the lists score NDCG@20 {final:.3f}, and “most read lately” {baseline:.3f}."
    return Finding(lead_at_most >= -limits.max_loss_to_baseline * baseline, detail, {})


def _against_live(result: Headline, live: Measures, limits: Thresholds) -> Finding:
    """Some weeks are harder to predict than others, so a fall counts only if the baseline has not fallen with it."""
    (ndcg, low, high), (baseline, *_) = result["final"], result["baseline"]
    worse = (
        bool(live)
        and _fell(high, live["low"], limits.max_quality_fall)
        and _fell(ndcg * live["baseline"], live["ndcg"] * baseline, limits.max_quality_fall)
    )
    detail = f"On held-out data the lists score NDCG@20 {ndcg:.3f}{_against(live.get('ndcg'), '.3f')}."
    return Finding(not worse, detail, {"ndcg": ndcg, "low": low, "baseline": baseline})


_LOOK_AT_INPUT = "Look at `suggestry imports` for missing or replaced data, and at recent changes to the settings."
_LOOK_AT_LISTS = "Look in `suggestry review` for items that crowd out the rest, and in the log for a bot."

CHECKS = {
    "enough_recommendations": Check("Lists are long enough.", _LOOK_AT_INPUT, _enough_recommendations),
    "enough_users": Check("Enough users have a list.", _LOOK_AT_INPUT, _enough_users),
    "nothing_already_read": _integrity(
        "Nobody gets what they have seen or written.", "already_read", "were seen or written by the user"
    ),
    "nothing_repeated": _integrity("No list has a work twice.", "repeated", "repeat another in the list"),
    "nothing_hidden": _integrity("No hidden item is recommended.", "hidden", "are hidden"),
    "nothing_unknown": _integrity("Every user and item exists.", "unknown", "name an unknown user or item"),
    "finite_scores": _integrity("Every score is a finite number.", "not_finite", "have no finite score"),
    "coverage": Check("The lists draw on about as many items as the live ones.", _LOOK_AT_LISTS, _coverage),
    "sameness": Check("The lists are about as personal as the live ones.", _LOOK_AT_LISTS, _sameness),
    "input_volume": Check(
        "No table and no new day has far fewer rows than it should.",
        "Look at `suggestry imports` for a missing or cut-off file, and at filtered_events for unknown event names.",
        _input_volume,
    ),
    "quality_against_baseline": _quality("The lists are not clearly worse than “most read lately”.", _against_baseline),
    "quality_against_live": _quality("The lists are not clearly worse than the live ones.", _against_live),
}


def checks_for_model(*, personal: bool, steady: bool) -> list[str]:
    sizes, variety = ["enough_recommendations", "enough_users"], ["coverage", "sameness"]
    integrity = [name for name, check in CHECKS.items() if not check.waivable]
    return [*sizes, *integrity, *(variety if personal else [])] if steady else integrity
