"""How each continuous query is doing, for the dashboard and the API."""

import asyncio
from typing import TYPE_CHECKING, Any, Literal

import msgspec

from suggestry.delivery.fetching import PATIENCE_SECONDS
from suggestry.delivery.streams import Stream

if TYPE_CHECKING:
    from suggestry.stream.following import Follower


class Progress(msgspec.Struct):
    name: str
    status: Literal["running", "catching_up", "failed"]
    problem: str | None = None
    counts: dict[str, int] = {}
    curves: dict[str, list[dict[str, Any]]] = {}
    """The points of each `test_prediction` that feeds a `dashboard`."""
    every: dict[str, int] = {}
    """For each curve, the number of tests from one point to the next, until a long curve is thinned."""


async def watch(streams: dict[str, Stream]) -> list[Progress]:
    return await asyncio.gather(*(_progress(name, stream) for name, stream in streams.items()))


async def _progress(name: str, stream: Stream) -> Progress:
    def look(run: "Follower") -> Progress:
        from suggestry.stream.operators.learning import TestPrediction  # Only a worker with a query loads the engine.

        curves = {test: curve.to_dicts() for test, curve in run.curves().items() if test in run.plan.plotted}
        every = {test: each.every for test, each in run.plan.all(TestPrediction).items() if test in curves}
        return Progress(name, "running", stream.problem, dict(vars(run.state.counts)), curves, every)

    try:
        found = await asyncio.wait_for(stream.consult(look), PATIENCE_SECONDS)
    except TimeoutError:
        return Progress(name, "catching_up", f"The query has not answered within {PATIENCE_SECONDS} seconds.")
    return found or Progress(name, "failed" if stream.problem else "catching_up", stream.problem)
