"""A worker's search index, queries and traces, as a request sees them."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from suggestry.delivery.worker import Serving, Worker
from suggestry.recommend.services import Services
from suggestry.search.terms import Hits


@dataclass(slots=True)
class WorkerServices(Services):
    worker: Worker
    serving: Serving

    async def search(self, text: str, limit: int, is_interest: bool) -> Hits:
        return await asyncio.to_thread(self.serving.searcher.by_words, text, limit, is_interest)

    async def search_by_meaning(self, text: str, limit: int) -> Hits:
        return await self.serving.searcher.by_meaning(text, limit)

    async def embed_new_items(self) -> None:
        await self.serving.searcher.embed_if_few()

    async def stream_list(self, name: str, user_id: str, client: str | None) -> list[str] | None:
        stream = self.worker.streams.get(name)
        return await stream.consult(lambda run: run.list_for(user_id, client)) if stream else None

    async def stream_ratings(self, name: str, user_id: str, item_ids: Sequence[str]) -> list[float] | None:
        stream = self.worker.streams.get(name)
        return await stream.consult(lambda run: run.ratings_for(user_id, item_ids)) if stream else None

    async def last_visit(self, user_id: str, client: str | None, before: float) -> list[str]:
        return await self.worker.last_visit((user_id, client, before))
