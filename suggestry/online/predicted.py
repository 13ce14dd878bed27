"""What a continuous query does for a user's list: it supplies one, or reorders the release's."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

import numpy as np
import polars as pl

from suggestry.models.reasons import explain
from suggestry.online.picks import NOTHING, Picks
from suggestry.online.requests import Request

if TYPE_CHECKING:
    from suggestry.stream.following import Follower

T = TypeVar("T")


async def from_query(request: Request, name: str) -> Picks:
    """What reaches its `api` sink. Nothing for a user whose ratings it lacks, since it could not be personal."""
    user_id, client, catalogue = request.ask.user_id or "", request.ask.client, request.live.catalogue

    def ask(run: "Follower") -> list[str]:
        if not (run.model and run.model.knows(user_id)):
            return []
        return run.ask(user_id, client).get_column("item_id", default=pl.Series()).to_list()

    numbers = [each for each in map(catalogue.number, await _consult(request, name, ask) or []) if each is not None]
    reason = ("stream", explain("predicted", None))
    return Picks(catalogue.facts.work[numbers], 1 / np.arange(1, len(numbers) + 1), lambda _: reason)


async def reranked(request: Request, name: str, listed: Picks) -> Picks:
    """By a weighted mean of each item's two places: in the list, and in order of predicted rating."""
    user_id, weight = request.ask.user_id or "", request.client.rerank_weight
    item_ids = pl.Series([request.live.catalogue.id_and_card(item)[0] for item in listed.items.tolist()])

    def predict(run: "Follower") -> list[float]:
        run.state.expire()
        if not ((model := run.model) and model.knows(user_id)):
            return []
        return list(model.predict_for(user_id, model.memory.items.number(item_ids), run.state.moment))

    if listed is NOTHING or not (predictions := await _consult(request, name, predict)):
        return listed
    by_prediction = np.negative(predictions).argsort(kind="stable").argsort()
    order = (weight * by_prediction + (1 - weight) * np.arange(len(predictions))).argsort(kind="stable")
    return Picks(listed.items[order], listed.scores, lambda position: listed.reason(order[position]))


async def _consult(request: Request, name: str, work: "Callable[[Follower], T]") -> T | None:
    stream = request.worker.streams.get(name)
    found = await request.wait_for(f"The query {name}", stream.consult(work)) if stream else None
    request.degraded |= found is None
    return found
