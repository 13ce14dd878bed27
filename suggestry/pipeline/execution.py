"""Run a step and store its output, in the build's process or on a worker."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import PurePosixPath

from suggestry.core.errors import SuggestryError
from suggestry.storage.artifacts.nodes import Node
from suggestry.storage.artifacts.results import Inputs, Output, PerUser, Result
from suggestry.storage.lake import Lake


def run_step(node: Node, step: Callable[[Inputs], Output], inputs: Inputs) -> tuple[Result, PerUser | None]:
    """The shared parts, and the work that is left. It keeps no hold on the frames, whose memory shards will need."""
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
