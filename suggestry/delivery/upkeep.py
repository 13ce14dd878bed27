"""What a worker does in the background while the service runs."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing

from suggestry.analytics.counting import Counting
from suggestry.core.matrices.blas import one_blas_thread
from suggestry.delivery.periodic import PeriodicTask, running_periodically
from suggestry.delivery.streams import running_streams
from suggestry.delivery.worker import Worker


@asynccontextmanager
async def running(worker: Worker) -> AsyncIterator[None]:
    """Run the worker's periodic tasks and continuous queries until the block ends, and then close it."""
    upkeep = _Upkeep(worker)
    periodic_tasks = [
        PeriodicTask("Switching to the live release", worker.refresh, seconds=0.5),
        PeriodicTask("Following the log", upkeep.follow_log, seconds=1),
        PeriodicTask("Embedding new items", upkeep.embed, seconds=1),
        PeriodicTask("Keeping a checkpoint", upkeep.keep_checkpoint, seconds=1),
        PeriodicTask("Loading the keys", worker.load_keys, seconds=0.5),
        PeriodicTask("Writing traces", worker.tracer.flush),
        PeriodicTask("Expiring traces", upkeep.expire_traces, seconds=1, at_start=False),
        PeriodicTask("Keeping the running totals", upkeep.keep_totals, seconds=2, at_start=False),
        PeriodicTask("Notifying readers", upkeep.notify, seconds=1),
    ]
    with closing(worker):
        async with running_periodically(*periodic_tasks):
            # A request's products are too small to share among BLAS's threads, which would only spin.
            with one_blas_thread(), running_streams(worker.home) as worker.streams:
                yield


class _Upkeep:
    """The tasks that need a live release. The coroutines run on the event loop, where the live state stands still."""

    def __init__(self, worker: Worker) -> None:
        self._worker, self._switcher = worker, worker.switcher
        self._counting, self._next_checkpoint = Counting(worker.home), 0.0

    async def follow_log(self) -> None:
        """Catch up, so that the first request after a quiet spell has little to do."""
        self._switcher.current(self._worker.db)

    async def embed(self) -> bool:
        if not (serving := self._switcher.serving):
            return False
        return await serving.searcher.embed_waiting()

    async def keep_checkpoint(self) -> None:
        """Saving holds up requests, so it may take a hundredth of the time at most."""
        if (serving := self._switcher.serving) and (start := time.monotonic()) >= self._next_checkpoint:
            try:
                serving.checkpoints.save_if_due(serving.live, self._worker.db)
            finally:
                self._next_checkpoint = start + 100 * (time.monotonic() - start)

    async def notify(self) -> bool:
        if not (serving := self._switcher.serving):
            return False
        await self._worker.notifier.record(serving.live, self._worker.clock())
        return await self._worker.notifier.deliver(serving.live, self._worker.clock())

    def keep_totals(self) -> bool:
        if not (release := self._worker.release):
            return False
        return self._counting.advance(release.settings.event_names, release.settings.clients)

    def expire_traces(self) -> bool:
        if not (serving := self._switcher.serving):
            return False
        self._worker.scoreboard.keep_final_results(serving.live, now := self._worker.clock())
        return self._worker.tracer.expire(serving.live.release.settings.traces.retention_days, now)
