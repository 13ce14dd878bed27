"""The candidate beside the live release, on the same readers and the same eligible items."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from suggestry.bundle.columns import ListColumn
from suggestry.bundle.release import Release
from suggestry.core.arrays import NO_ITEMS, Indices, Mask
from suggestry.core.times import DAY
from suggestry.data.audience import gets_a_list
from suggestry.data.snapshot import SHOWABLE, Snapshot
from suggestry.releases.validation.measures import TOP, Pairing, sameness

_MOST_READERS = 5_000
_GONE = -1


def regular_readers(release: Release) -> pl.Series:
    """The ids of the users who have seen two items or more. If there are none, of those who have seen one."""
    readers = release.parts["readers"]
    seen = np.diff(ListColumn(readers["seen"]).offsets)
    return pl.Series(readers["user_id"]).filter(seen >= seen.max(initial=0).clip(1, 2))


def pair(candidate: Release, live: Release, snapshot: Snapshot) -> Pairing:
    """Measure both for the live release's regular readers who get a list in both. `snapshot` is the candidate's."""
    regular, listed = regular_readers(live), snapshot.user_ids.filter(gets_a_list(snapshot) & snapshot.has_history)
    had_a_list = regular.is_in(pl.Series(live.parts["lists"]["user_id"]).implode())
    readers = _sample(regular.filter(had_a_list & regular.is_in(listed.implode())))
    new, old = _Renumbered.of(candidate, snapshot), _Renumbered.of(live, snapshot)
    eligible = _eligible(snapshot, live.now, candidate.settings.rules.max_age_days)
    ours, theirs = list[Indices](), list[Indices]()
    for user_id, user in zip(readers, snapshot.user_numbers(readers), strict=True):
        before = old.listed(user_id)
        ours.append(new.listed(user_id))
        theirs.append(before[eligible[before]][: snapshot.available[user]])
    # Both lists are cut to one depth, since filtering shortens the live one, and shorter lists have less in common.
    depths = [min(TOP, len(one), len(other)) for one, other in zip(ours, theirs, strict=True)]
    kept = _reading_kept(new, old, _sample(regular))
    return Pairing(len(ours), _measures(ours, depths), _measures(theirs, depths), kept)


def _sample(readers: pl.Series) -> pl.Series:
    return readers.gather_every(len(readers) // _MOST_READERS + 1)


@dataclass(frozen=True)
class _Renumbered:
    """A release whose items are numbered as in the candidate's snapshot, so that the two can be compared."""

    release: Release
    works: Indices

    @classmethod
    def of(cls, release: Release, snapshot: Snapshot) -> "_Renumbered":
        numbers = snapshot.item_numbers(pl.Series(release.parts["items"]["item_id"]))
        return cls(release, snapshot.catalogue["work"].gather(numbers).fill_null(_GONE).to_numpy())

    def listed(self, user_id: str) -> Indices:
        works: Indices = self.works[stored.items] if (stored := self.release.lists.get(user_id)) else NO_ITEMS
        return works.compress(works != _GONE)


def _eligible(snapshot: Snapshot, now: float | None, max_age_days: float | None) -> Mask:
    """The items that the candidate's rules allow. Ages are as of the live release, whose items may have expired."""
    young = pl.lit(True)
    if now and max_age_days:
        young = (pl.col("appeared").dt.epoch("s") >= now - max_age_days * DAY).fill_null(True)
    return snapshot.catalogue.select(SHOWABLE & young).to_series().to_numpy()


def _measures(lists: list[Indices], depths: list[int]) -> dict[str, float]:
    lengths = [len(each) for each in lists if len(each)]
    in_tops = np.bincount(
        np.concatenate([NO_ITEMS, *(each[:depth] for each, depth in zip(lists, depths, strict=True))])
    )
    return {
        "users": len(lengths),
        "length": sum(lengths) / max(len(lengths), 1),
        "items": int(np.count_nonzero(in_tops)),
        "share": sameness(in_tops, int(np.count_nonzero(depths))),
    }


def _reading_kept(new: _Renumbered, old: _Renumbered, readers: pl.Series) -> float | None:
    """`Pairing.reading_kept`. It counts distinct items with several readers, so cleaning a log barely lowers it."""
    items = old.release.parts["items"]
    read_by = np.bincount(ListColumn(old.release.parts["readers"]["seen"]).values, minlength=len(items))
    counts = items["listed"].to_numpy() & (read_by > 1)
    shares = [
        np.isin(old.works[seen[counts[seen]]], new.works[new.release.reader(user_id).seen]).mean()
        for user_id in readers
        if counts[seen := old.release.reader(user_id).seen].any()
    ]
    return float(np.mean(shares)) if shares else None
