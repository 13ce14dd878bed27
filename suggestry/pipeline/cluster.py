"""Shards on a Dask cluster. Only names of files go through the scheduler, and no user's rows."""

import gc
import pickle
import threading
import time
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Self

from suggestry.artifacts.code import hash_code
from suggestry.artifacts.results import ShardWork
from suggestry.errors import DamagedError, StorageError, SuggestryError
from suggestry.matrices.blas import one_blas_thread
from suggestry.pipeline.loading import forget_snapshot
from suggestry.pipeline.memory import release_unused
from suggestry.pipeline.shards import Parts, ShardedStep
from suggestry.settings.compute import ComputeSettings

_SECONDS_BETWEEN_LOOKS = 1
_SECONDS_TO_CLOSE = 10
_SECONDS_KEPT = 10
"""After its last shard, a worker keeps a site's data, which erasure cannot reach there, for this long.

The worker counts them itself, since a build that has been killed cannot tell it to let go.
"""

_one_at_a_time = threading.RLock()
"""A shard has threads of its own, and the limit on BLAS's is the whole process's."""
_loaded: dict["Parcel", tuple[ShardedStep, ShardWork]] = {}
"""One at most. A worker loads the models once for all of its shards."""
_countdown: threading.Timer | None = None


@dataclass(frozen=True)
class Parcel:
    """A job, which a worker unpacks only once it is known to have the sender's code."""

    modules: tuple[str, ...]
    code: str
    job: bytes

    @classmethod
    def of(cls, job: ShardedStep, modules: Sequence[str]) -> Self:
        modules = (*modules, __name__)
        return cls(modules, hash_code(*modules), pickle.dumps(job))

    def unpack(self) -> tuple[ShardedStep, ShardWork]:
        advice = "Give every worker the build's own Suggestry, libraries and models, and restart it."
        try:
            for module in self.modules:
                import_module(module)
        except ImportError as error:
            raise SuggestryError(f"{_this_worker()} cannot import {error.name}. {advice}") from error
        if hash_code(*self.modules) != self.code:
            raise SuggestryError(f"{_this_worker()} has other code than this build. {advice}")
        job: ShardedStep = pickle.loads(self.job)
        with one_blas_thread():
            return job, job.per_user.load(job.inputs)


def on_cluster(
    job: ShardedStep, shards: Sequence[range], modules: Sequence[str], settings: ComputeSettings
) -> Generator[Parts]:
    """Each shard's parts, in order. The scheduler gives those of a lost worker to another."""
    with _connected(settings) as client:
        for future in client.map(compute_shard, shards, parcel=Parcel.of(job, modules), pure=False):
            _wait_for(future, client, settings)
            yield future.result(settings.wait_seconds)


@contextmanager
def _connected(settings: ComputeSettings) -> Iterator[Any]:
    try:
        distributed = import_module("distributed")
    except ImportError:
        raise SuggestryError(
            "[compute] names a scheduler, but Dask is not installed. Install Suggestry with its `dask` extra."
        ) from None
    try:
        client = distributed.Client(settings.scheduler, timeout=settings.wait_seconds, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SuggestryError(
            f"Cannot reach the Dask scheduler at {settings.scheduler}: {error}. "
            "Start it, or take `scheduler` out of [compute] to build in this process."
        ) from error
    try:
        yield client
    except distributed.KilledWorker as error:
        raise SuggestryError(
            "Several Dask workers died on one shard, perhaps for want of memory. "
            "Give them more, or lower `users_per_shard` in [compute]."
        ) from error
    except CancelledError as error:
        raise SuggestryError(f"The Dask scheduler at {settings.scheduler} was lost: {error}") from error
    except TimeoutError as error:
        raise SuggestryError(
            f"The Dask scheduler at {settings.scheduler} has not answered for {settings.wait_seconds:g} s."
        ) from error
    finally:
        with suppress(TimeoutError):
            client.close(_SECONDS_TO_CLOSE)


def _wait_for(future: Any, client: Any, settings: ComputeSettings) -> None:
    """Dask itself would wait for ever on a cluster with no workers, or on a scheduler that is frozen."""
    last_staffed = time.monotonic()
    while not _ends_soon(future):
        try:
            if client.sync(client.scheduler.ncores, callback_timeout=settings.wait_seconds):
                last_staffed = time.monotonic()
        except OSError as error:  # If the scheduler has gone, the client is about to cancel the future.
            if isinstance(error, TimeoutError) and not _ends_soon(future):
                raise
        if not future.done() and time.monotonic() - last_staffed > settings.wait_seconds:
            raise SuggestryError(
                f"The Dask scheduler at {settings.scheduler} has had no workers for {settings.wait_seconds:g} s."
            )


def _ends_soon(future: Any) -> bool:
    with suppress(TimeoutError):
        future.exception(_SECONDS_BETWEEN_LOOKS)
    return bool(future.done())


def compute_shard(shard: range, parcel: Parcel) -> Parts:
    """A worker's task: one shard, from the job that it has already loaded, if that is the same."""
    global _countdown
    with _one_at_a_time:
        if _countdown:
            _countdown.cancel()
        try:
            if parcel not in _loaded:
                _forget()
                _loaded[parcel] = parcel.unpack()
            job, work = _loaded[parcel]
            with one_blas_thread():
                return job.compute(work, shard)
        except (DamagedError, StorageError) as error:
            raise type(error)(f"{_this_worker()} could not use the lake, which it must share. {error}") from error
        finally:
            _countdown = threading.Timer(_SECONDS_KEPT, _forget)
            _countdown.daemon = True
            _countdown.start()


def _forget() -> None:
    with _one_at_a_time:
        _loaded.clear()
        forget_snapshot()
        gc.collect()
        release_unused()  # Dask pauses a worker that is short of memory, until it has less.


def _this_worker() -> str:
    return f"The Dask worker at {import_module('distributed').get_worker().address}"
