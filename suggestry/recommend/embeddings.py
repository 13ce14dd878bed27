"""The items' vectors as a request sees them: the release's, and those of the items that have been put since."""

from collections.abc import Mapping

import numpy as np
from numba import njit

from suggestry.bundle.parts.vectors import read_vectors
from suggestry.bundle.release import Release
from suggestry.core.arrays import Indices, Scores, with_room
from suggestry.core.matrices.memos import once_each
from suggestry.recommend.live.catalogue import Catalogue
from suggestry.recommend.live.state import LiveState
from suggestry.search.encoder import item_text


class Embeddings:
    """An item that has no vector has one of zeros. `_rows` has each changed item's row in `_changed`, or -1."""

    def __init__(self, release: Release) -> None:
        self._released, self.whitening = read_vectors(release.parts)
        self._has_model = bool(release.settings.embeddings.model)
        self._rows, self._changed = np.zeros(0, np.int32), np.zeros((0, self._released.shape[1]), np.float32)
        self._used = self._revision = 0
        self._texts: dict[int, int] = {}
        """The hash of the text that each changed item was last queued with."""
        self.waiting: dict[int, str] = {}
        """The texts that the worker has yet to embed."""

    def follow(self, catalogue: Catalogue) -> None:
        self._rows = with_room(self._rows, catalogue.room, -1)
        if self._revision == catalogue.revision:
            return
        changed = catalogue.changed_since(self._revision)
        for number in set(catalogue.fresh if changed is None else changed.tolist()):
            item = catalogue.item(number)
            if not self._has_model:
                self._put(number, np.array(item["embedding"] or (), np.float32))
            elif number in catalogue.fresh and self._texts.get(number) != hash(text := item_text(item)):
                self._texts[number], self.waiting[number] = hash(text), text
        self._revision = catalogue.revision

    def deliver(self, texts: Mapping[int, str], embedded: Scores) -> None:
        """Take the embeddings of some of the waiting texts, unless the items have changed again."""
        for (item, text), embedding in zip(texts.items(), embedded, strict=True):
            if self.waiting.get(item) == text:
                del self.waiting[item]
                self._put(item, embedding * bool(text))

    @property
    def changed(self) -> Indices:
        return np.flatnonzero(self._rows >= 0).astype(np.int32)

    def of(self, items: Indices) -> Scores:
        return _gather(self._released, self._changed, self._rows, items)

    def cosines(self, items: Indices, vector: Scores) -> Scores:
        """As `of(items) @ vector`, with no copy."""
        return _dots(self._released, self._changed, self._rows, items, vector)

    def _put(self, item: int, embedding: Scores) -> None:
        if self._rows[item] < 0:
            self._rows[item], self._used = self._used, self._used + 1
            self._changed = with_room(self._changed, self._used)
        fits = len(embedding) == self._released.shape[1]
        self._changed[self._rows[item]] = self.whitening.apply(embedding[None])[0] if fits else 0


def embeddings_of(live: LiveState) -> Embeddings | None:
    """Up to date with the catalogue. None if the release has no vectors."""
    if found := _kept_with(live):
        found.follow(live.catalogue)
    return found


@once_each
def _kept_with(live: LiveState) -> Embeddings | None:
    return Embeddings(live.release) if live.release.parts["centre"].num_rows else None


@njit(cache=True)
def _gather(released: Scores, changed: Scores, rows: Indices, items: Indices) -> Scores:
    found = np.zeros((len(items), released.shape[1]), np.float32)
    for place, item in enumerate(items):
        if rows[item] >= 0:
            for column in range(found.shape[1]):
                found[place, column] = changed[rows[item], column]
        elif item < len(released):
            for column in range(found.shape[1]):
                found[place, column] = released[item, column]
    return found


@njit(cache=True, fastmath=True)
def _dots(released: Scores, changed: Scores, rows: Indices, items: Indices, vector: Scores) -> Scores:
    found = np.zeros(len(items), np.float32)
    for place, item in enumerate(items):
        total = np.float32(0)
        if rows[item] >= 0:
            for column in range(len(vector)):
                total += changed[rows[item], column] * vector[column]
        elif item < len(released):
            for column in range(len(vector)):
                total += released[item, column] * vector[column]
        found[place] = total
    return found
