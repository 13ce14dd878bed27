"""Run a step and store its output, in the build's process or on a worker. Per-user work runs in shards."""

import traceback
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePosixPath

import numpy as np

from suggestry.core.errors import SuggestryError
from suggestry.core.matrices.blas import one_blas_thread
from suggestry.pipeline.memory import release_unused
from suggestry.pipeline.progress import report
from suggestry.storage.artifacts.nodes import Node
from suggestry.storage.artifacts.results import Inputs, Output, PerUser, Result, ShardWork, shard_name
from suggestry.storage.lake import Lake, Stored

Parts = dict[str, Stored]

_AT_ONCE = 2
"""Two shards run at once, so that the processors have work while one is being read or written."""


def run_step(node: Node, step: Callable[[Inputs], Output], inputs: Inputs) -> tuple[Result, PerUser | None]:
    """Run a step and store its output. Returns that, and its per-user work. The frames are freed for the shards."""
    output = step(inputs)
    return store(node, output, inputs.lake), output.per_user


def store(node: Node, output: Output, lake: Lake) -> Result:
    folder = PurePosixPath(*node)
    parts = {PurePosixPath(name).stem: lake.put(str(folder / name), rows) for name, rows in output.parts.items()}
    parts = {name: replace(part, hash=output.hashes.get(name, part.hash)) for name, part in parts.items()}
    return Result(parts, output.facts)


@contextmanager
def naming_failures(node: Node) -> Iterator[None]:
    try:
        yield
    except SuggestryError:
        raise
    except Exception as error:
        where = traceback.extract_tb(error.__traceback__)[-1]
        raise SuggestryError(f"{node} failed with {error!r}, at {where.filename}:{where.lineno}.") from error


@dataclass(frozen=True)
class ShardedStep:
    """All that a process needs to compute any shard of one node."""

    node: Node
    per_user: PerUser
    inputs: Inputs

    def load(self) -> Callable[[range], Parts]:
        work = self.per_user.load(self.inputs)
        release_unused()
        return partial(self._compute, work)

    def _compute(self, work: ShardWork, shard: range) -> Parts:
        """Compute and store one shard. A retry writes new files, and those that no record names are pruned."""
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
    """A step's whole result: its `shared` parts, and the shards of its per-user work, which `compute` runs."""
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
        for parts in pool.map(job.load(), shards):
            release_unused()
            yield parts
