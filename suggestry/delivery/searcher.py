"""A worker's search of one release, and its embedding of the items that are put."""

import asyncio
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path

from suggestry.bundle.parts.vectors import read_vectors
from suggestry.bundle.search_index import open_index
from suggestry.core.arrays import Scores
from suggestry.recommend.embeddings import embeddings_of
from suggestry.recommend.live.state import LiveState
from suggestry.search.encoder import load_encoder
from suggestry.search.index import SearchIndex
from suggestry.search.terms import Hits
from suggestry.search.vectors import LEAST_LIKENESS

_FEW, _PATIENCE_SECONDS = 16, 1
"""A request waits for so many items to be embedded, and for so long."""


class Searcher:
    """Its coroutines run on the event loop, and leave the slow work to threads."""

    def __init__(self, live: LiveState, cache: Path) -> None:
        self._live, self._release = live, live.release
        self._model = live.release.settings.embeddings.model
        self._cache = cache
        self._embedding, self._is_model_loaded = asyncio.Lock(), False
        self.by_words = lru_cache(maxsize=256)(self._by_words)
        self._near = lru_cache(maxsize=256)(self._near_in_release)

    def open(self) -> None:
        """Unpack the index and load the model, so that no reader waits for them."""
        _ = self._index
        if self._model:
            self._embed([""])

    async def by_meaning(self, text: str, limit: int) -> Hits:
        if not (self._model and text.strip() and (embeddings := embeddings_of(self._live))):
            return []
        vector, hits = await asyncio.to_thread(self._near, text, limit)
        catalogue, changed = self._live.catalogue, embeddings.changed
        cosines = dict(zip(changed.tolist(), embeddings.cosines(changed, vector).tolist(), strict=True))
        found = [hit for hit in hits if catalogue.number(hit[0]) not in cosines]
        found += [(catalogue.id_and_card(item)[0], each) for item, each in cosines.items() if each >= LEAST_LIKENESS]
        return sorted(found, key=lambda hit: -hit[1])[:limit]

    async def embed_if_few(self) -> None:
        if self._is_model_loaded and (embeddings := embeddings_of(self._live)) and 0 < len(embeddings.waiting) <= _FEW:
            with suppress(Exception):  # The list does without them, and the periodic task says what is wrong.
                await asyncio.wait_for(self._embed_some(), _PATIENCE_SECONDS)

    async def embed_waiting(self) -> bool:
        """For a second or so, so that a long queue holds up neither a start nor a stop. True if more may wait."""
        clock = asyncio.get_running_loop().time
        end = clock() + _PATIENCE_SECONDS
        while await self._embed_some():
            if clock() >= end:
                return True
        return False

    async def _embed_some(self) -> bool:
        async with self._embedding:
            if not (embeddings := embeddings_of(self._live)) or not embeddings.waiting:
                return False
            texts = dict(islice(reversed(embeddings.waiting.items()), _FEW))
            embeddings.deliver(texts, await asyncio.to_thread(self._embed, list(texts.values())))
            return True

    def _embed(self, texts: list[str]) -> Scores:
        encoder = load_encoder(str(self._model), threads=1)
        self._is_model_loaded = True
        return encoder.embed(texts)

    def _by_words(self, text: str, limit: int, is_interest: bool) -> Hits:
        return self._index.search(text, limit, is_interest=is_interest)

    def _near_in_release(self, text: str, limit: int) -> tuple[Scores, Hits]:
        (vector,) = read_vectors(self._release.parts)[1].apply(self._embed([text]))
        return vector, self._index.nearest(vector, limit)

    @cached_property
    def _index(self) -> SearchIndex:
        return open_index(self._release, self._cache)
