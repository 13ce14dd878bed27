"""What the dashboard is told of a query."""

import asyncio
from types import SimpleNamespace

from suggestry.delivery.console import stream_status


def test_a_query_that_hangs_is_reported_and_does_not_hold_up_the_answer(monkeypatch):
    monkeypatch.setattr(stream_status, "PATIENCE_SECONDS", 0.01)
    hung = SimpleNamespace(problem=None, consult=lambda work: asyncio.Event().wait())
    (progress,) = asyncio.run(stream_status.watch({"taste": hung}))
    assert (progress.status, "has not answered" in progress.problem) == ("catching_up", True)
