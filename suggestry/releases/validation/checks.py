"""The sanity checks. Each says what it measured and, if it fails, what to look at."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from suggestry.releases.validation import quality, volume
from suggestry.releases.validation.measures import NO_EVENTS, Candidate, ListStatistics, fell
from suggestry.releases.validation.verdicts import Finding, Measures
from suggestry.site.settings.releases import Thresholds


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


def _of_candidate(description: str, advice: str, judge: Callable[[Candidate, Measures, Thresholds], Finding]) -> Check:
    return Check(description, advice, lambda lists, *rest: judge(lists.candidate or Candidate(lists.snapshot), *rest))


def _allowance(lists: ListStatistics, limits: Thresholds) -> float:
    return 1 if lists.candidate else limits.model_allowance


@dataclass(frozen=True)
class _Change:
    """One measure, now and in the live release."""

    now: float
    live: float | None
    readers: int = 0
    """The number of readers that both were measured on, or 0 if each release was measured on all of its readers."""

    @classmethod
    def of(cls, name: str, value: float, lists: ListStatistics, live: Measures) -> "_Change":
        pairing = lists.candidate and lists.candidate.pairing
        if pairing and pairing.live["users"]:
            return cls(pairing.candidate[name], pairing.live[name], pairing.readers)
        # A figure for a sample of the users cannot be compared with one for all of them.
        return cls(value, None if lists.is_partial and not live.get("is_partial") else live.get(name))

    def describe(self, style: str = ",") -> str:
        if self.live is None:
            return ""
        if not self.readers:
            return f" In the live release it was {self.live:{style}}."
        return (
            f" For the same {self.readers:,} readers and items it goes from {self.live:{style}} to {self.now:{style}}."
        )


class _Measured(NamedTuple):
    detail: str
    measures: Measures
    changed: bool
    """Whether it is too far from the live release's."""
    short: bool = False
    """Whether it is below a minimum."""


def _of_lists(
    description: str,
    advice: str,
    measure: Callable[[ListStatistics, Measures, Thresholds], _Measured],
    *,
    of_variety: bool = False,
) -> Check:
    """A check of the users' lists. A change blocks only the final lists, and not if a new site's growth explains it."""

    def judge(lists: ListStatistics, live: Measures, limits: Thresholds) -> Finding:
        if not lists.snapshot.likes.nnz:
            return Finding(True, NO_EVENTS, {})
        detail, measures, changed, short = measure(lists, live, limits)
        measures |= {"readers": lists.readers} | ({"is_partial": True} if lists.is_partial else {})
        measures |= {"is_blended": True} if lists.candidate and lists.candidate.is_blended else {}
        excuse = _excuse(lists.candidate, live, limits, of_variety) if changed and lists.candidate else ""
        blocks = short or (changed and bool(lists.candidate) and not excuse)
        return Finding.of(f"{detail} {excuse}".rstrip(), measures, blocks=blocks, warns=changed)

    return Check(description, advice, judge)


def _excuse(candidate: Candidate, live: Measures, limits: Thresholds, of_variety: bool) -> str:
    """Why a large change from the live release is to be expected, if it is."""
    pairing, now = candidate.pairing, candidate.snapshot.now
    compared = pairing.readers if pairing and pairing.live["users"] else live.get("readers", math.inf)
    if compared < limits.min_compared_readers:
        return f"Fewer than {limits.min_compared_readers:,} readers could be compared, so that may be chance."
    if of_variety and now and candidate.is_settling_on(now.date()):
        return "That is usual in a site's first two weeks."
    if of_variety and candidate.has_only_posts and live.get("is_blended") and not candidate.is_blended:
        return "That is usual when a ranker first takes over from the fixed blend."
    return ""


def _enough_recommendations(lists: ListStatistics, live: Measures, limits: Thresholds) -> _Measured:
    served = lists.lengths.filter(pl.col("length") > 0)
    length, possible = served.select(pl.col("length").mean(), pl.col("capacity").mean()).fill_null(0).row(0)
    needed = min(limits.min_recommendations, possible) * _allowance(lists, limits)
    change = _Change.of("length", length, lists, live)
    detail = f"A list has {length:.1f} items on average; {needed:.1f} are needed.{change.describe('.1f')}"
    changed = fell(change.now, change.live, limits.max_fall)
    return _Measured(detail, {"length": length}, changed=changed, short=length < needed)


def _enough_users(lists: ListStatistics, live: Measures, limits: Thresholds) -> _Measured:
    has_list = pl.col("length") > 0
    served, servable = lists.lengths.filter(has_list).height, lists.lengths.filter(pl.col("capacity") > 0)
    share = servable.filter(has_list).height / servable.height if servable.height else 1
    needed, change = limits.min_users_served * _allowance(lists, limits), _Change.of("users", served, lists, live)
    detail = f"{served:,} users have a list: {share:.0%} of those who could, where {needed:.0%} are needed."
    changed = fell(change.now, change.live, limits.max_fall)
    return _Measured(detail + change.describe(), {"users": served}, changed=changed, short=share < needed)


def _coverage(lists: ListStatistics, live: Measures, limits: Thresholds) -> _Measured:
    change = _Change.of("items", items := lists.coverage(), lists, live)
    detail = f"The top tens hold {items:,} different items.{change.describe()}"
    return _Measured(detail, {"items": items}, changed=fell(change.now, change.live, limits.max_coverage_fall))


def _sameness(lists: ListStatistics, live: Measures, limits: Thresholds) -> _Measured:
    change = _Change.of("share", share := lists.sameness(), lists, live)
    detail = f"Two readers have {share:.0%} of their top tens in common.{change.describe('.0%')}"
    changed = change.live is not None and change.now > change.live + limits.max_sameness_rise
    return _Measured(detail, {"share": share}, changed=changed)


_LOOK_AT_INPUT = "Look at `suggestry imports` for missing or replaced data, and at recent changes to the settings."
_LOOK_AT_LISTS = "Look in `suggestry review` at what has changed, and for items that crowd out the rest."
_LOOK_AT_MODELS = "Look at `suggestry evaluate` for the model that has fallen, and at recent changes to the settings."

CHECKS = {
    "enough_recommendations": _of_lists("Lists are long enough.", _LOOK_AT_INPUT, _enough_recommendations),
    "enough_users": _of_lists("Enough users have a list.", _LOOK_AT_INPUT, _enough_users),
    "nothing_already_read": _integrity(
        "Nobody gets what they have seen or written.", "already_read", "were seen or written by the user"
    ),
    "nothing_repeated": _integrity("No list has a work twice.", "repeated", "repeat another in the list"),
    "nothing_hidden": _integrity("No hidden item is recommended.", "hidden", "are hidden"),
    "nothing_unknown": _integrity("Every user and item exists.", "unknown", "name an unknown user or item"),
    "finite_scores": _integrity("Every score is a finite number.", "not_finite", "have no finite score"),
    "coverage": _of_lists(
        "The lists draw on about as many items as the live ones.", _LOOK_AT_LISTS, _coverage, of_variety=True
    ),
    "sameness": _of_lists(
        "The lists are about as personal as the live ones.", _LOOK_AT_LISTS, _sameness, of_variety=True
    ),
    "input_volume": _of_candidate(
        "No table and no day has far fewer rows than it should.",
        "Look at `suggestry imports` for a missing or cut-off file, and at filtered_events for unknown event names.",
        volume.input_volume,
    ),
    "quality_against_baseline": _of_candidate(
        "The lists are not clearly worse than “most read”.", _LOOK_AT_MODELS, quality.against_baseline
    ),
    "quality_against_live": _of_candidate(
        "The lists are not clearly worse than the live ones.", _LOOK_AT_MODELS, quality.against_live
    ),
}


def checks_for_model(*, personal: bool, steady: bool) -> list[str]:
    sizes, variety = ["enough_recommendations", "enough_users"], ["coverage", "sameness"]
    integrity = [name for name, check in CHECKS.items() if not check.waivable]
    return [*sizes, *integrity, *(variety if personal else [])] if steady else integrity
