"""Per-user work, a range of users at a time. A shard reads from the lake and writes to it, wherever it runs."""

from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath

import numpy as np

from suggestry.artifacts.nodes import Node
from suggestry.artifacts.results import Inputs, PerUser, ShardWork, shard_name
from suggestry.matrices.blas import one_blas_thread
from suggestry.storage.lake import Stored

Parts = dict[str, Stored]

_AT_ONCE = 2
"""So that the processors have work while a shard is being read or written."""


@dataclass(frozen=True)
class ShardedStep:
    """All that a process needs to compute any shard of one node."""

    node: Node
    per_user: PerUser
    inputs: Inputs

    def shards(self, size: int) -> list[range]:
        everyone = range(self.per_user.users)
        return [everyone[start : start + size] for start in everyone[::size]]

    def compute(self, work: ShardWork, shard: range) -> Parts:
        """A second attempt writes files of its own. Those that no record names are pruned."""
        parts = {}
        for name, rows in work(np.arange(shard.start, shard.stop, dtype=np.int32)).items():
            path = PurePosixPath(*self.node, shard_name(name, shard.start))
            parts[path.stem] = self.inputs.lake.put(str(path), rows)
        return parts


def in_process(job: ShardedStep, shards: Sequence[range]) -> Generator[Parts]:
    """Each shard's parts, in order."""
    with one_blas_thread(), ThreadPoolExecutor(_AT_ONCE) as pool:
        yield from pool.map(partial(job.compute, job.per_user.load(job.inputs)), shards)
