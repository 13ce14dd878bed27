"""A candidate's review: its checks, what has changed, what that does to the lists, and what may be decided."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from sqlalchemy import Connection

from suggestry.bundle.manifests import load_manifest
from suggestry.bundle.release import Release
from suggestry.core.errors import SuggestryError
from suggestry.data.listed import describe_unlisted
from suggestry.pipeline import samples
from suggestry.pipeline.build import Build
from suggestry.pipeline.changes import Changes, changes
from suggestry.pipeline.samples import Exposure, Preview, ReadNext, Sample, ShownItem
from suggestry.ranking.evaluation.served import describe_half_life
from suggestry.recommend.replay.training import clicks_in_order
from suggestry.releases.gate import GateState, Status, blocking, gate_state, latest_verdicts
from suggestry.releases.history import Decision, History, list_decisions
from suggestry.releases.publishing import require_publishable
from suggestry.releases.validation.quality import NIGHTLY, measure_names
from suggestry.releases.validation.verdicts import Measures, Verdict
from suggestry.site.home import Home
from suggestry.storage.artifacts.nodes import LIVE_RANKER
from suggestry.storage.artifacts.records import load_records
from suggestry.storage.eventlog.tombstones import not_yet_scrubbed

_NOTABLE = 0.1


@dataclass(frozen=True)
class Effect:
    """One measure of the lists, for the candidate and for the live release."""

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


@dataclass(frozen=True)
class Choices:
    """The decisions that the gate would accept."""

    approve: bool = False
    reject: bool = False
    waivers: tuple[str, ...] = ()
    """The checks that an approval must waive."""
    obstacle: str = ""
    """Why it cannot be approved, where its status does not say."""


@dataclass(frozen=True)
class Review:
    candidate: str
    live: str | None
    status: Status | None
    """None for a candidate that a later build has replaced."""
    summary: str
    newest: str
    warnings: list[str]
    now: str | None
    choices: Choices
    changes: Changes | None
    """None if there is no other release to compare with."""
    effects: list[Effect]
    verdicts: list[Verdict]
    decisions: list[Decision]
    panel: int
    """The number of readers whose first pages were measured."""
    most_shown: list[ShownItem]
    samples: list[Sample]
    read_next: list[Sample]


def review(home: Home, candidate: str | None = None, compared_with: str | None = None) -> Review:
    """The review of a candidate, by default the current one, beside a release, by default the live one."""
    with home.state.read() as db:
        current, history = gate_state(db, home.settings), History.load(db)
        candidate, compared_with = candidate or current.candidate, compared_with or current.live
        new = Release(home.lake, load_manifest(db, candidate))
        decisions, erased = list_decisions(db, candidate=candidate), set(not_yet_scrubbed(db))
        warnings, live = [], None
        try:
            if compared_with and compared_with != candidate:
                live = Release(home.lake, load_manifest(db, compared_with))
        except SuggestryError as error:  # A damaged live release must not stop the review of its replacement.
            warnings.append(f"The live release cannot be shown: {error}")
        status: Status | None = current.status
        summary, verdicts, choices = current.summary, current.verdicts, _choices(db, home, current, history)
        if candidate != current.candidate:
            publication = history.publication(candidate)
            verdicts = publication.verdicts if publication else latest_verdicts(db, new.manifest)
            status, choices = Status.PUBLISHED if candidate == current.live else None, Choices()
            summary = f"{candidate} is {'live' if status else 'an earlier build'}. The newest is {current.candidate}."
            if decisions and decisions[0].approved and not publication:
                warnings.append("It was approved, but a later build replaced it before it could go live.")

    if status not in (None, Status.PUBLISHED) and (change := change_since_build(home)):
        warnings.append(change)
    if (unlisted := new.manifest.facts.get("unlisted")) and unlisted["events"]:
        warnings.append(describe_unlisted(**unlisted))

    def measured(check: str) -> tuple[Measures, Measures]:
        published = history.publication(live.id) if live else None
        return _measures(verdicts, check), _measures(published.verdicts if published else [], check)

    # Both releases are served at the same moment, so that items' ages and the dithering are alike.
    now = max((each.now for each in (new, live) if each and each.now), default=time.time())
    ours, theirs = Preview(home, new, now, erased), Preview(home, live, now, erased) if live else None
    panel = samples.choose_panel(new, live, erased)
    shown = Exposure.of(ours, panel), Exposure.of(theirs, panel) if theirs else None
    of_users = samples.user_samples(ours, theirs, panel, erased)
    pages = samples.newest_articles(ours)
    under = ReadNext.of(ours, pages), ReadNext.of(theirs, pages) if theirs else None
    warnings += filter(None, [under[0].warning])
    after, before = measured("input_volume")
    quality = on_quality(*measured("quality_against_live"), home.settings.checks.min_held_out_users)
    return Review(
        candidate=candidate,
        live=current.live,
        status=status,
        summary=summary,
        newest=current.candidate,
        warnings=warnings,
        now=new.manifest.facts["now"],
        choices=choices,
        changes=changes(live.manifest, new.manifest, before, after) if live else None,
        effects=[*quality, *on_clicks(home, new, live), *on_exposure(*shown), *on_read_next(*under)],
        verdicts=verdicts,
        decisions=decisions,
        panel=len(panel),
        most_shown=samples.most_shown(*shown),
        samples=of_users,
        read_next=samples.read_next_samples(ours, theirs, visitor=of_users[-1]),
    )


def _choices(db: Connection, home: Home, current: GateState, history: History) -> Choices:
    if current.status is Status.PUBLISHED:
        return Choices()
    if history.withdrawal(current.candidate):
        return Choices(obstacle=f"Only `suggestry rollback {current.candidate}` brings it back.")
    failed, reject = blocking(current.verdicts, ()), current.status is not Status.REJECTED
    if any(each.missing for each in failed):
        return Choices(reject=reject, obstacle="It cannot be approved until every check has run.")
    if not all(each.waivable for each in failed):
        return Choices(reject=reject, obstacle="It cannot be approved, because an integrity check cannot be waived.")
    try:
        require_publishable(db, home, current.manifest)
    except SuggestryError as error:
        return Choices(reject=reject, obstacle=str(error))
    return Choices(current.status is not Status.APPROVED, reject, tuple(each.name for each in failed))


def _measures(verdicts: list[Verdict], check: str) -> Measures:
    return next((each.measures for each in verdicts if each.name == check), {})


def change_since_build(home: Home) -> str | None:
    """A warning if a new build would differ by more than routine arrivals. The candidate may still be published."""
    due = next((each for each in Build(home, with_waiting=False).plan() if each.ready), None)
    return f"A new build would differ, starting at {due.node}: {due.why}. `suggestry run` makes one." if due else None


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


def on_clicks(home: Home, new: Release, live: Release | None) -> Iterator[Effect]:
    """How both releases rank the latest impressions. Only the newest build still has those."""
    with home.state.read() as db:
        record = load_records(db).get(LIVE_RANKER)
    if not (record and record.result.hash == new.manifest.facts["versions"].get(LIVE_RANKER.asset)):
        return
    if (part := record.result.parts.get("latest_impressions")) and part.rows:
        latest = home.lake.read(part)
        ours, theirs = clicks_in_order(latest), clicks_in_order(latest, live.settings) if live else None
        lists = latest["list"].n_unique()
        meaning = f"How often the clicked item outranks another, in the latest {lists:,} lists."
        is_clear = theirs is not None and abs(ours - theirs) > 1 / lists**0.5  # Two standard errors, at the most.
        trend = ("better" if theirs is not None and ours > theirs else "worse") if is_clear else ""
        yield Effect("Clicks", meaning, ours, theirs, "{:.0%}", trend)


def on_read_next(new: ReadNext, old: ReadNext | None) -> Iterator[Effect]:
    if new.pages > 1:
        shares = 1 - new.sameness, 1 - old.sameness if old and old.pages > 1 else None
        meaning = "The share of “Read next” that differs between articles."
        yield Effect("Page to page", meaning, *shares, "{:.0%}", _trend(*shares))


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
