"""The base class of operators."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, ClassVar

import polars as pl
from pydantic import AfterValidator, ValidationInfo

from suggestry.core.section import Section
from suggestry.stream.state import QueryState

EVENTS, REQUESTS = "events", "requests"

Flow = dict[str, pl.DataFrame]
"""The rows that one batch has made so far, by the name of each stream."""
Step = Callable[[Flow], Flow]


def _relative_to_query(path: Path, info: ValidationInfo) -> Path:
    return Path(info.context or "", path.expanduser()).resolve()


Nearby = Annotated[Path, AfterValidator(_relative_to_query)]


@dataclass(frozen=True)
class StepContext:
    """What a run gives each of its operators."""

    name: str
    state: QueryState
    kinds: dict[str, str]
    """The kind that each event name means."""
    tests: dict[str, tuple[str, int]]
    """For a model: each `predict_rating` that tests it, with its input and its `rank_every`."""
    closing: ExitStack
    encoding: str
    rating_scale: tuple[float, float] | None
    """The site's rating scale, if its settings declare one."""


class Operator(Section):
    needs: ClassVar[tuple[str, ...]] = ()
    """The columns that its input must have."""
    only_for: ClassVar[str | None] = None
    """`EVENTS` or `REQUESTS`, if its input must come from that source."""
    outputs: ClassVar[tuple[str, ...]] = ("",)
    """The suffixes that are added to its name to name its output streams."""

    input: str

    def start(self, context: StepContext) -> Step:
        return partial(self.step, context)

    def step(self, context: StepContext, flow: Flow) -> Flow:
        return {context.name + output: self.apply(flow[self.input], context) for output in self.outputs}

    def apply(self, rows: pl.DataFrame, context: StepContext) -> pl.DataFrame:
        """The output rows, which must not depend on how the input is cut into batches."""
        return rows
