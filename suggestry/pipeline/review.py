"""A candidate's review: its checks, and a fixed sample of users with their lists old and new."""

import heapq
from dataclasses import dataclass

from suggestry.bundle.manifests import load_manifest
from suggestry.bundle.release import Release
from suggestry.core.hashing import hash_value
from suggestry.data.listed import describe_unlisted
from suggestry.data.tables import ANYONE
from suggestry.errors import SuggestryError
from suggestry.eventlog.tombstones import not_yet_scrubbed
from suggestry.home import Home
from suggestry.pipeline.build import Build
from suggestry.releases.gate import Status, gate_state
from suggestry.releases.history import Decision, History, list_decisions
from suggestry.validation.verdicts import Verdict

SAMPLE_SIZE = 10
LIST_LENGTH = 10


@dataclass(frozen=True)
class SampleItem:
    item_id: str
    title: str
    """The id, if the item has no title."""
    note: str
    """The reason for a recommendation. In a history, whether the item was not liked."""


@dataclass(frozen=True)
class Sample:
    user_id: str
    """`ANYONE` for the list that unknown visitors get."""
    history: list[SampleItem]
    candidate: list[SampleItem]
    live: list[SampleItem]


@dataclass(frozen=True)
class Review:
    candidate: str
    live: str | None
    status: Status | None
    """None for a candidate that a later build has replaced."""
    summary: str
    warnings: list[str]
    now: str | None
    verdicts: list[Verdict]
    decisions: list[Decision]
    samples: list[Sample]


def review(home: Home, candidate: str | None = None) -> Review:
    """The review of a candidate, by default the current one."""
    with home.state.read() as db:
        current = gate_state(db, home.settings)
        candidate = candidate or current.candidate
        manifest = load_manifest(db, candidate)
        new = Release(home.lake, manifest)
        warnings, live = [], None
        try:
            live = Release(home.lake, load_manifest(db, current.live)) if current.live else None
        except SuggestryError as error:  # Its replacement is then all the more urgent.
            warnings.append(f"The live release cannot be shown: {error}")
        publication, decisions = History.load(db).publication(candidate), list_decisions(db, candidate=candidate)
        left_out = {ANYONE, *not_yet_scrubbed(db)}

    status: Status | None = current.status
    summary, verdicts = current.summary, current.verdicts
    if candidate != current.candidate:
        verdicts = publication.verdicts if publication else []
        status = Status.PUBLISHED if candidate == current.live else None
        summary = f"{candidate} is {'live' if status else 'an earlier build'}. The newest is {current.candidate}."
    elif status is not Status.PUBLISHED and (change := change_since_build(home)):
        warnings.append(change)
    if (unlisted := manifest.facts.get("unlisted")) and unlisted["events"]:
        warnings.append(describe_unlisted(**unlisted))
    samples = [
        Sample(user, _history(new, user), _list(new, user), _list(live, user))
        for user in [*_sample(new, left_out), ANYONE]
    ]
    return Review(
        candidate, current.live, status, summary, warnings, manifest.facts["now"], verdicts, decisions, samples
    )


def _sample(release: Release, left_out: set[str]) -> list[str]:
    """The users whose ids hash lowest, so a reviewer meets the same ones build after build. Two may be newcomers."""
    everyone = map(release.lists.ids.text, range(len(release.lists.ids)))
    shuffled = heapq.nsmallest(100 * SAMPLE_SIZE, (user for user in everyone if user not in left_out), key=hash_value)
    newcomers = [user for user in shuffled if not len(release.reader(user).seen)]
    readers = [user for user in shuffled if user not in newcomers]
    return readers[: SAMPLE_SIZE - len(newcomers[:2])] + newcomers[:2]


def _history(release: Release, user: str) -> list[SampleItem]:
    reader = release.reader(user)
    return [
        _line(release, item, "" if liked else "not liked")
        for item, liked in zip(reader.seen[:LIST_LENGTH], reader.liked, strict=False)
    ]


def _list(release: Release | None, user: str) -> list[SampleItem]:
    if not (release and (listed := release.lists.get(user) or release.lists.get(ANYONE))):
        return []
    return [
        _line(release, item, release.reason_in_words(reason))
        for item, reason in zip(listed.items[:LIST_LENGTH], listed.reasons, strict=False)
    ]


def _line(release: Release, item: int, note: str) -> SampleItem:
    item_id = release.item_ids.text(item)
    return SampleItem(item_id, release.titles.text(item) or item_id, note)


def change_since_build(home: Home) -> str | None:
    """A warning if a new build would differ. The candidate may still be published, since it was reviewed."""
    due = next((each for each in Build(home).plan() if each.ready), None)
    return f"A new build would differ, starting at {due.node}: {due.why}. `suggestry run` makes one." if due else None
