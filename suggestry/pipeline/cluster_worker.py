"""What a Dask worker does with a shard."""

import gc
import pickle
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Self

from suggestry.artifacts.code import hash_code
from suggestry.artifacts.results import ShardWork
from suggestry.errors import DamagedError, StorageError, SuggestryError
from suggestry.matrices.blas import one_blas_thread
from suggestry.pipeline.loading import forget_snapshot
from suggestry.pipeline.memory import release_unused
from suggestry.pipeline.shards import Job, Parts

_SECONDS_KEPT = 10
"""After its last shard, a worker keeps a site's data, which erasure cannot reach there, for this long.

The worker counts them itself, since a build that has been killed cannot tell it to let go.
"""

_one_at_a_time = threading.RLock()
"""A shard has threads of its own, and the limit on BLAS's is the whole process's."""
_loaded: dict["Parcel", tuple[Job, ShardWork]] = {}
"""One at most. A worker loads the models once for all of its shards."""
_countdown: threading.Timer | None = None


@dataclass(frozen=True)
class Parcel:
    """A job, which a worker unpacks only once it is known to have the sender's code."""

    modules: tuple[str, ...]
    code: str
    job: bytes

    @classmethod
    def of(cls, job: Job, modules: Sequence[str]) -> Self:
        modules = (*modules, __name__)
        return cls(modules, hash_code(*modules), pickle.dumps(job))

    def unpack(self) -> tuple[Job, ShardWork]:
        advice = "Give every worker the build's own Suggestry, libraries and models, and restart it."
        try:
            for module in self.modules:
                import_module(module)
        except ImportError as error:
            raise SuggestryError(f"{_this_worker()} cannot import {error.name}. {advice}") from error
        if hash_code(*self.modules) != self.code:
            raise SuggestryError(f"{_this_worker()} has other code than this build. {advice}")
        job: Job = pickle.loads(self.job)
        return job, job.load()


def compute_shard(shard: range, parcel: Parcel) -> Parts:
    global _countdown
    with _one_at_a_time:
        if _countdown:
            _countdown.cancel()
        try:
            return _compute(shard, parcel)
        except (DamagedError, StorageError) as error:
            raise type(error)(f"{_this_worker()} could not use the lake, which it must share. {error}") from error
        finally:
            _countdown = threading.Timer(_SECONDS_KEPT, _forget)
            _countdown.daemon = True
            _countdown.start()


def _compute(shard: range, parcel: Parcel) -> Parts:
    if parcel not in _loaded:
        _forget()
        _loaded[parcel] = parcel.unpack()
    job, work = _loaded[parcel]
    with one_blas_thread():
        return job.compute(work, shard)


def _forget() -> None:
    with _one_at_a_time:
        _loaded.clear()
        forget_snapshot()
        gc.collect()
        release_unused()  # Dask pauses a worker that is short of memory, until it has less.


def _this_worker() -> str:
    return f"The Dask worker at {import_module('distributed').get_worker().address}"
