"""A build's steps on a Dask cluster. Each starts as soon as its inputs exist, ahead of the build that commits it."""

import threading
import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, Future, wait
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from typing import Any

from suggestry.core.errors import SuggestryError
from suggestry.pipeline.dask_tasks import PickledJob, compute_shard, compute_step, task_key
from suggestry.pipeline.execution import Parts, ShardedStep, naming_failures, with_shards
from suggestry.pipeline.progress import report, reporting_to
from suggestry.site.settings.compute import ComputeSettings
from suggestry.storage.artifacts import planner
from suggestry.storage.artifacts.nodes import Node
from suggestry.storage.artifacts.planner import Record, Task
from suggestry.storage.artifacts.results import Inputs, Result
from suggestry.storage.lake import Lake

_POLL_SECONDS = 1
_SECONDS_TO_CLOSE = 10


class Cluster:
    """A Dask cluster, connected on first use. Workers only write files, which count once the build commits them."""

    def __init__(self, lake: Lake, settings: ComputeSettings) -> None:
        self._lake, self._settings = lake, settings
        self._client: Any = None
        self._outcomes: dict[Node, Future[Record]] = {}
        self._progress: dict[Node, str] = {}
        self._worker_of_cut: dict[str, str] = {}

    def __contains__(self, node: Node) -> bool:
        return node in self._outcomes

    def start(self, task: Task, records: Mapping[Node, Record], priority: int) -> None:
        """Start a task. Its inputs come from tasks started earlier, or else from `records`. `priority` is 0 or more."""
        if not self._client:
            self._client = _connect(self._settings)
            self._lake = self._lake.leased()  # A task that outlives a killed build must store nothing after an erasure.
        awaited = {node: self._outcomes[node] for node in task.upstream if node in self._outcomes}
        known = {node: records[node] for node in (*task.upstream, task.node) if node in records}
        outcome = self._outcomes[task.node] = Future()

        def follow() -> None:
            try:
                with reporting_to(partial(self._progress.__setitem__, task.node)):
                    known.update({node: each.result() for node, each in awaited.items()})
                    is_due = not awaited or planner.plan([task], known)
                    outcome.set_result(self._compute(task, known, priority) if is_due else known[task.node])
            except Exception as error:
                outcome.set_exception(error)

        threading.Thread(target=follow, daemon=True).start()  # A frozen scheduler must not keep the process alive.

    def result(self, node: Node) -> Result:
        """Wait for a node's result. Unlike Dask, give up if there are no workers or the scheduler is frozen."""
        outcome, settings, had_workers_at = self._outcomes[node], self._settings, time.monotonic()
        while not wait([outcome], _POLL_SECONDS).done:
            if doing := self._progress.pop(node, None):
                report(doing)
            if self._has_workers():
                had_workers_at = time.monotonic()
            elif not outcome.done() and time.monotonic() - had_workers_at > settings.wait_seconds:
                raise SuggestryError(
                    f"The Dask scheduler at {settings.scheduler} has had no workers for {settings.wait_seconds:g} s."
                )
        return outcome.result().result

    def close(self) -> None:
        """Disconnect, which cancels the tasks that have not begun."""
        if self._client:
            with suppress(TimeoutError):
                self._client.close(_SECONDS_TO_CLOSE)

    def _compute(self, task: Task, records: Mapping[Node, Record], priority: int) -> Record:
        node, settings = task.node, self._settings
        inputs = Inputs(self._lake, {each: records[each].result for each in task.upstream})
        with naming_failures(node), self._naming_losses(node):
            # A cut's steps prefer the worker that has its snapshot in memory. Idle workers may still take them.
            holder = self._worker_of_cut.get(node.partition)
            result, per_user, worker = self._client.submit(
                compute_step,
                PickledJob.of(node, (task.step, inputs), task.modules),
                settings.items_per_shard,
                key=task_key(node.asset),
                priority=priority,
                workers=holder and [holder],
                allow_other_workers=bool(holder),
            ).result()
            if node.partition:
                self._worker_of_cut.setdefault(node.partition, worker)
            on_workers = partial(self._shards, modules=task.modules, priority=priority)
            result = with_shards(node, inputs, result, per_user, settings.users_per_shard, on_workers)
        return Record(planner.fingerprint(task, records), result)

    def _shards(
        self, job: ShardedStep, shards: Sequence[range], *, modules: Sequence[str], priority: int
    ) -> Generator[Parts]:
        pickled, kind = PickledJob.of(job.node, job, modules), f"{job.node.asset}_shard"
        submit = partial(self._client.submit, compute_shard, pickled=pickled, priority=priority)
        for future in [submit(shard, key=task_key(kind)) for shard in shards]:
            yield future.result()

    def _has_workers(self) -> bool:
        client, settings = self._client, self._settings
        try:
            if client.status == "running":
                return bool(client.sync(client.scheduler.ncores, callback_timeout=settings.wait_seconds))
        except OSError as error:  # If the scheduler has gone, the client is about to say so.
            if not isinstance(error, TimeoutError):
                return False
            if client.status == "running":
                raise SuggestryError(
                    f"The Dask scheduler at {settings.scheduler} has not answered for {settings.wait_seconds:g} s."
                ) from error
        raise SuggestryError(f"The Dask scheduler at {settings.scheduler} was lost.")

    @contextmanager
    def _naming_losses(self, node: Node) -> Iterator[None]:
        try:
            yield
        except import_module("distributed").KilledWorker as error:
            raise SuggestryError(
                f"Several Dask workers died while computing {node}, perhaps for want of memory. "
                "Give them more, or lower `users_per_shard` in [compute]."
            ) from error
        except (CancelledError, OSError) as error:
            raise SuggestryError(f"The Dask scheduler at {self._settings.scheduler} was lost: {error}") from error


def _connect(settings: ComputeSettings) -> Any:
    try:
        distributed = import_module("distributed")
    except ImportError:
        raise SuggestryError(
            "[compute] names a scheduler, but Dask is not installed. Install Suggestry with its `dask` extra."
        ) from None
    try:
        return distributed.Client(settings.scheduler, timeout=settings.wait_seconds, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SuggestryError(
            f"Cannot reach the Dask scheduler at {settings.scheduler}: {error}. "
            "Start it, or take `scheduler` out of [compute] to build in this process."
        ) from error
