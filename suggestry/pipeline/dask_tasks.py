"""What a Dask worker does. Only names of files go through the scheduler, and no user's rows."""

import pickle
import secrets
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any, Self

from scipy import sparse

from suggestry.core.errors import DamagedError, StorageError, SuggestryError
from suggestry.core.matrices.blas import one_blas_thread
from suggestry.core.matrices.rows import Matrix
from suggestry.core.matrices.spreading import BlockWork, RowWork, in_threads, rows_of, spreading_with
from suggestry.pipeline.execution import naming_failures, ranges, run_step, store
from suggestry.pipeline.loading import forget_snapshot, learned_parts, load_learned
from suggestry.pipeline.memory import release_unused
from suggestry.storage.artifacts.code import hash_code
from suggestry.storage.artifacts.nodes import Node
from suggestry.storage.artifacts.results import Inputs, Output, PerUser, Result
from suggestry.storage.lake import Lake

_SECONDS_TO_FETCH = 10
_SECONDS_KEPT = 10
"""How long a worker keeps a site's data in memory after its last task. Erasure cannot reach it there.

The worker runs the timer itself, since a build that has been killed cannot tell it to drop the data.
"""

_one_at_a_time = threading.RLock()
"""Tasks take turns, because each has its own threads, and the limit on BLAS threads applies to the whole process."""
_loaded: dict["PickledJob", Callable[[range], Any]] = {}
"""The job that was loaded last, so that its models or matrices are loaded once for all of its shards."""
_countdown: threading.Timer | None = None


@dataclass(frozen=True)
class PickledJob:
    """A job for a node, which a worker unpacks only once it is known to have the sender's code."""

    node: Node
    modules: tuple[str, ...]
    code: str
    job: bytes

    @classmethod
    def of(cls, node: Node, job: object, modules: Sequence[str]) -> Self:
        modules = (*modules, __name__)
        return cls(node, modules, hash_code(*modules), pickle.dumps(job))

    def unpack(self) -> Any:
        advice = "Give every worker the build's own Suggestry, libraries and models, and restart it."
        try:
            for module in self.modules:
                import_module(module)
        except ImportError as error:
            raise SuggestryError(f"The Dask worker at {_address()} cannot import {error.name}. {advice}") from error
        if hash_code(*self.modules) != self.code:
            raise SuggestryError(f"The Dask worker at {_address()} has other code than this build. {advice}")
        return pickle.loads(self.job)


def compute_step(pickled: PickledJob, items_per_shard: int) -> tuple[Result, PerUser | None, str]:
    """Run a step on its inputs. Returns what `run_step` does, and this worker's address."""
    with _working_on(pickled):
        step, inputs = pickled.unpack()
        with spreading_with(partial(_with_help, pickled, inputs.lake, items_per_shard)):
            return *run_step(pickled.node, step, inputs), _address()


def compute_shard(shard: range, pickled: PickledJob) -> Any:
    """Compute one shard of a job. The job's `load` returns the function that computes its shards."""
    with _working_on(pickled):
        if pickled not in _loaded:
            _loaded[pickled] = pickled.unpack().load()
        return _loaded[pickled](shard)


@dataclass(frozen=True)
class _StoredRowWork:
    """A `RowWork` whose matrices are in the lake. No record names its files, so the build ends by pruning them."""

    node: Node
    lake: Lake
    load_work: Callable[..., BlockWork]
    matrices: Result

    def load(self) -> Callable[[range], Result]:
        work = self.load_work(**self.read(self.matrices))
        return lambda shard: _put(self.node, self.lake, {"rows": rows_of(work, shard)})

    def read(self, stored: Result) -> dict[str, Matrix]:
        return load_learned(Inputs(self.lake, {self.node: stored}), self.node)


def _with_help(step: PickledJob, lake: Lake, size: int, work: RowWork) -> Matrix:
    """Offer the shards of a search to idle workers, first to last, and meanwhile do them here, last to first.

    It never waits for another worker, so a busy cluster or a lost worker cannot hold up the step. Waiting would also
    free this worker for a second step, and it would then hold two models in memory.
    """
    shards = ranges(work.rows, size)
    if len(shards) < 2 or len((client := import_module("distributed").get_client()).nthreads()) < 2:
        return in_threads(work)
    job = _StoredRowWork(step.node, lake, work.load, _put(step.node, lake, work.matrices))
    pickled, here, found = PickledJob.of(step.node, job, step.modules), work.load(**work.matrices), []
    offers = [
        client.submit(compute_shard, shard, pickled, key=task_key("search"), priority=-place)
        for place, shard in enumerate(shards[:-1], 1)
    ]
    try:
        found.append(rows_of(here, shards.pop()))
        while shards:
            shard, offer = shards.pop(), offers.pop()
            stored = _withdraw(offer)
            found.append(job.read(stored)["rows"] if stored else rows_of(here, shard))
    finally:
        for offer in offers:
            offer.release()
    return sparse.vstack(found[::-1], format="csr")


def _withdraw(offer: Any) -> Result | None:
    """Cancel an offered shard. Returns its result, if another worker has finished it and can still be reached."""
    stored = None
    with suppress(OSError, CancelledError):
        stored = offer.result(_SECONDS_TO_FETCH) if offer.status == "finished" else None
    offer.release()
    return stored


def task_key(kind: str) -> str:
    """A unique key for a task. Dask groups tasks by the prefix, to estimate their time and on its dashboard."""
    return f"{kind}-{secrets.token_hex(16)}"


def _put(node: Node, lake: Lake, matrices: Mapping[str, Matrix]) -> Result:
    return store(node, Output(learned_parts(dict(matrices))), lake)


@contextmanager
def _working_on(pickled: PickledJob) -> Iterator[None]:
    global _countdown
    with _one_at_a_time:
        if _countdown:
            _countdown.cancel()
        if pickled not in _loaded:
            _loaded.clear()
            release_unused()
        try:
            with naming_failures(pickled.node), one_blas_thread():
                yield
        except (DamagedError, StorageError) as error:
            cause = f"The Dask worker at {_address()} could not use the lake, which it must share. {error}"
            raise type(error)(cause) from error
        finally:
            _countdown = threading.Timer(_SECONDS_KEPT, _forget)
            _countdown.daemon = True
            _countdown.start()


def _forget() -> None:
    with _one_at_a_time:
        _loaded.clear()
        forget_snapshot()
        release_unused(cycles=True)  # Dask pauses a worker that is short of memory, until it has less.


def _address() -> str:
    return str(import_module("distributed").get_worker().address)
