"""The same shards on a Dask cluster. Only names of files go through the scheduler, and no user's rows."""

import pickle
import threading
import time
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module
from typing import Any

from suggestry.errors import SuggestryError
from suggestry.matrices.blas import one_blas_thread
from suggestry.pipeline.code import hash_code
from suggestry.pipeline.inputs import ShardWork
from suggestry.pipeline.loading import forget_snapshot
from suggestry.pipeline.settings import ComputeSettings
from suggestry.pipeline.shards import Job, Parts

_SECONDS_BETWEEN_LOOKS = 1

_one_at_a_time = threading.Lock()
"""In a worker. A shard has threads of its own, and the limit on BLAS's is the whole process's."""


@dataclass(frozen=True)
class _Parcel:
    """A job, which a worker unpacks only once it is known to have the sender's code."""

    modules: tuple[str, ...]
    code: str
    job: bytes


def on_cluster(
    job: Job, shards: Sequence[range], modules: Sequence[str], settings: ComputeSettings
) -> Generator[Parts]:
    """Each shard's parts, in order. The scheduler gives those of a lost worker to another."""
    modules = (*modules, __name__)
    parcel = _Parcel(modules, hash_code(*modules), pickle.dumps(job))
    with _connected(settings) as client:
        try:
            for future in client.map(_compute, shards, parcel=parcel, pure=False):
                yield _result(client, future, settings)
        finally:
            with suppress(Exception):  # What went wrong first is the thing to report.
                client.run(_forget, on_error="ignore")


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
    with client:
        try:
            yield client
        except distributed.KilledWorker as error:
            raise SuggestryError(
                "Several Dask workers died on one shard, perhaps for want of memory. "
                "Give them more, or lower `users_per_shard` in [compute]."
            ) from error
        except CancelledError as error:
            raise SuggestryError(f"The Dask scheduler at {settings.scheduler} was lost: {error}") from error


def _result(client: Any, future: Any, settings: ComputeSettings) -> Parts:
    """Dask itself would wait for ever on a cluster with no workers."""
    last_staffed = time.monotonic()
    while not future.done():
        with suppress(TimeoutError):
            future.exception(_SECONDS_BETWEEN_LOOKS)
        with suppress(OSError):  # If the scheduler has gone, the client is about to cancel the future.
            if client.nthreads():
                last_staffed = time.monotonic()
        if not future.done() and time.monotonic() - last_staffed > settings.wait_seconds:
            raise SuggestryError(
                f"The Dask scheduler at {settings.scheduler} has had no workers for {settings.wait_seconds:g} s."
            )
    parts: Parts = future.result()
    return parts


def _compute(shard: range, parcel: _Parcel) -> Parts:
    with _one_at_a_time:
        job, work = _unpacked(parcel)
        with one_blas_thread():
            return job.compute(work, shard)


@lru_cache(maxsize=1)  # A worker loads the models once for all of its shards.
def _unpacked(parcel: _Parcel) -> tuple[Job, ShardWork]:
    advice = "Give every worker the build's own Suggestry, libraries and models, and restart it."
    worker = import_module("distributed").get_worker().address
    try:
        for module in parcel.modules:
            import_module(module)
    except ImportError as error:
        raise SuggestryError(f"The Dask worker at {worker} cannot import {error.name}. {advice}") from error
    if hash_code(*parcel.modules) != parcel.code:
        raise SuggestryError(f"The Dask worker at {worker} has other code than this build. {advice}")
    job: Job = pickle.loads(parcel.job)
    return job, job.load()


def _forget() -> None:
    """An idle worker holds nothing of a site's, where erasure could not reach it."""
    _unpacked.cache_clear()
    forget_snapshot()
