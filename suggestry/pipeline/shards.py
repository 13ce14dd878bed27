"""Per-user work, a range of users at a time. A shard reads from the lake and writes to it, wherever it runs."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePosixPath

import numpy as np

from suggestry.core.matrices.blas import one_blas_thread
from suggestry.pipeline.memory import release_unused
from suggestry.pipeline.progress import report
from suggestry.storage.artifacts.nodes import Node
from suggestry.storage.artifacts.results import Inputs, PerUser, Result, ShardWork, shard_name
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

    def load(self) -> Callable[[range], Parts]:
        return partial(self._compute, self.per_user.load(self.inputs))

    def _compute(self, work: ShardWork, shard: range) -> Parts:
        """A second attempt writes files of its own. Those that no record names are pruned."""
        parts = {}
        for name, rows in work(np.arange(shard.start, shard.stop, dtype=np.int32)).items():
            path = PurePosixPath(*self.node, shard_name(name, shard.start))
            parts[path.stem] = self.inputs.lake.put(str(path), rows)
        return parts


def ranges(count: int, size: int) -> list[range]:
    """
    >>> ranges(5, 2)
    [range(0, 2), range(2, 4), range(4, 5)]
    """
    return [range(count)[start : start + size] for start in range(0, count, size)]


def with_shards(
    node: Node,
    inputs: Inputs,
    shared: Result,
    per_user: PerUser | None,
    size: int,
    compute: Callable[[ShardedStep, Sequence[range]], Generator[Parts]],
) -> Result:
    """A step's whole result, once `compute` has done whatever work it left."""
    if not per_user:
        return shared
    job = ShardedStep(node, per_user, Inputs(inputs.lake, {**inputs.results, node: shared}))
    shards, parts = ranges(per_user.users, size), Parts()
    with closing(compute(job, shards)) as finished:
        for done, found in enumerate(finished, 1):
            parts |= found
            report(f"Computing {node}: {done:,} of {len(shards):,} shards done")
    return replace(shared, parts=parts | shared.parts)


def in_process(job: ShardedStep, shards: Sequence[range]) -> Generator[Parts]:
    """Each shard's parts, in order."""
    release_unused()
    with one_blas_thread(), ThreadPoolExecutor(_AT_ONCE) as pool:
        yield from pool.map(job.load(), shards)
