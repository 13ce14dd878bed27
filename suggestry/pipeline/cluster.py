"""The same shards on a Dask cluster. Only names of files go through the scheduler, and no user's rows."""

import time
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

from suggestry.errors import SuggestryError
from suggestry.pipeline.cluster_worker import Parcel, compute_shard
from suggestry.pipeline.shards import Job, Parts
from suggestry.settings.compute import ComputeSettings

_SECONDS_BETWEEN_LOOKS = 1


def on_cluster(
    job: Job, shards: Sequence[range], modules: Sequence[str], settings: ComputeSettings
) -> Generator[Parts]:
    """Each shard's parts, in order. The scheduler gives those of a lost worker to another."""
    with _connected(settings) as client:
        for future in client.map(compute_shard, shards, parcel=Parcel.of(job, modules), pure=False):
            _wait_for(future, client, settings)
            yield future.result()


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


def _wait_for(future: Any, client: Any, settings: ComputeSettings) -> None:
    """Dask itself would wait for ever on a cluster with no workers."""
    last_staffed = time.monotonic()
    while not _ends_soon(future):
        with suppress(OSError):  # If the scheduler has gone, the client is about to cancel the future.
            if client.nthreads():
                last_staffed = time.monotonic()
        if not future.done() and time.monotonic() - last_staffed > settings.wait_seconds:
            raise SuggestryError(
                f"The Dask scheduler at {settings.scheduler} has had no workers for {settings.wait_seconds:g} s."
            )


def _ends_soon(future: Any) -> bool:
    with suppress(TimeoutError):
        future.exception(_SECONDS_BETWEEN_LOOKS)
    return bool(future.done())
