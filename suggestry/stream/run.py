"""The executor of a plan. Each batch goes through each operator once, however many others that one feeds."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from suggestry.core.errors import SuggestryError
from suggestry.data import tables
from suggestry.data.kinds import meanings
from suggestry.stream.accuracy import latest
from suggestry.stream.model import OnlineModel
from suggestry.stream.operators.base import EVENTS, REQUESTS, Flow, Step, StepContext
from suggestry.stream.operators.endpoints import Api, Sink, SourceOperator
from suggestry.stream.operators.learning import TestPrediction, TrainModel
from suggestry.stream.operators.recommending import PredictRating, UsesModel
from suggestry.stream.operators.sql import Sql
from suggestry.stream.plan import KINDS, Plan
from suggestry.stream.rows import POSITION, visible
from suggestry.stream.state import QueryState

BATCH = 131_072
ASKED = pl.Schema({name: tables.EVENTS.schema[name] for name in ("user_id", "timestamp", "client")})
_COLUMNS = ["user_id", "item_id", "event", "timestamp", "rating", "client", "device"]


class Run(ExitStack):
    """A running plan, for one thread at a time. Closing it writes its files."""

    def __init__(
        self, plan: Plan, event_names: dict[str, str] | None = None, rating_scale: tuple[float, float] | None = None
    ) -> None:
        super().__init__()
        self.plan, self._kinds, self._rating_scale = plan, meanings(event_names or {}), rating_scale
        self.state = QueryState({name: OnlineModel(each) for name, each in plan.all(TrainModel).items()})
        self.columns: dict[str, list[str]] = {}
        """The visible columns of each stream."""
        self._steps: dict[str, list[Step]] = {EVENTS: [], REQUESTS: []}
        with ExitStack() as closing:
            self._start(EVENTS, tables.EVENTS.schema.to_frame()[_COLUMNS], closing)
            self._start(REQUESTS, ASKED.to_frame(), closing)
            self.push(closing.pop_all())

    def take(self, events: pl.DataFrame, batch: int = BATCH) -> None:
        """Process events in the order given. All readers share a model, so those that are over quota are left out."""
        within_quota = events.remove(tables.OVER_QUOTA) if events["over_quota"].any() else events
        for rows in within_quota[_COLUMNS].iter_slices(batch):
            self._flow(EVENTS, rows)

    def ask(self, user_id: str, client: str | None = None, timestamp: datetime | None = None) -> pl.DataFrame:
        """Run one request, and return what reaches the `api` sink. A `timestamp` advances event time."""
        if timestamp:
            self.state.moment = max(self.state.moment, timestamp.timestamp())
        self.state.expire()
        flow = self._flow(REQUESTS, pl.DataFrame([(user_id, timestamp, client)], ASKED, orient="row"))
        return flow[api.input] if (api := self.plan.first(Api)) else pl.DataFrame()

    def replay(
        self, arrivals: Iterable[pl.DataFrame], requests: pl.DataFrame | None = None, batch: int = BATCH
    ) -> None:
        """Process events and time-ordered requests. A request comes just before the first event that is no older."""
        waiting = [] if requests is None else requests.to_dicts()[::-1]
        for events in arrivals:
            start, micros = 0, events["timestamp"].to_physical().fill_null(-(2**62)).to_numpy()
            reached = np.maximum.accumulate(micros) / 1e6 if waiting else micros
            while waiting and (stop := int(reached.searchsorted(waiting[-1]["timestamp"].timestamp()))) < events.height:
                self.take(events[start:stop], batch)
                self.ask(**waiting.pop())
                start = stop
            self.take(events[start:], batch)
        for request in reversed(waiting):
            self.ask(**request)

    @property
    def model(self) -> OnlineModel | None:
        """The last model that requests use or, if they use none, the query's first."""
        used = [each.model for name, each in self.plan.all(UsesModel).items() if self.plan.origins[name] == REQUESTS]
        return next((self.state.models[name] for name in (*used[-1:], *self.state.models)), None)

    def warnings(self) -> list[str]:
        return [
            f"[{name}] holds no rating, so its predictions mean nothing. Check the SQL or window that comes before it."
            for name, model in self.state.models.items()
            if self.state.counts.events > self.state.counts.unrated and not len(model.memory)
        ]

    def curves(self) -> dict[str, pl.DataFrame]:
        return {name: self.state.accuracies[name].curve() for name in self.plan.all(TestPrediction)}

    def summary(self) -> dict[str, Any]:
        """The counts and the latest errors. `rmse` is that of the first `test_prediction`."""
        counts, tests = dict(vars(self.state.counts)), {name: latest(curve) for name, curve in self.curves().items()}
        events, rmse = counts.pop("events"), next((each["rmse"] for each in tests.values()), None)
        return {"tests": tests, **counts, "events": events, "rmse": rmse}

    def _start(self, origin: str, nothing: pl.DataFrame, closing: ExitStack) -> None:
        """Start each operator, and try it on no rows, which finds every missing column before any work is done."""
        plan, flow = self.plan, {"": nothing}
        for name, operator in plan.operators.items():
            if plan.origins[name] != origin or (origin == EVENTS and isinstance(operator, PredictRating)):
                continue
            tests = plan.tests_of(name)
            _require(plan, name, flow[operator.input], *operator.needs)
            for test, each in tests.items():
                _require(plan, test, flow[each.input], *each.needs, *["rating"] * bool(each.rank_every))
            fused = {test: (each.input, each.rank_every) for test, each in tests.items()}
            try:
                context = StepContext(name, self.state, self._kinds, fused, closing, plan.encoding, self._rating_scale)
                self._steps[origin].append(step := operator.start(context))
                flow |= step(flow)
            except SuggestryError as error:
                raise SuggestryError(f"{plan.path}: [{name}]: {error}") from error
        self.columns |= {stream: visible(rows) for stream, rows in flow.items()}

    def _flow(self, origin: str, rows: pl.DataFrame) -> Flow:
        flow = {"": rows}
        for step in self._steps[origin]:
            flow |= step(flow)
        return flow


def _require(plan: Plan, name: str, rows: pl.DataFrame, *columns: str) -> None:
    for column in columns:
        if column not in rows.columns:
            has = ", ".join(visible(rows))
            raise SuggestryError(f"{plan.path}: [{name}] needs the column {column}. Its input has only: {has}.")
    if (
        plan.origins[name] == EVENTS
        and not isinstance(plan.operators[name], Sql | Sink | SourceOperator)
        and POSITION not in rows.columns
    ):
        raise SuggestryError(f"{plan.path}: [{name}] needs events as its input, not measures of error.")


@dataclass(frozen=True)
class OperatorSummary:
    name: str
    operator: str
    inputs: list[str]
    runs: str
    columns: list[str]
    """The columns of its output."""


def describe(plan: Plan) -> list[OperatorSummary]:
    """A summary of each operator. Raises if a column is missing."""
    steps = []
    with Run(plan.without_files()) as run:
        for name, each in plan.operators.items():
            inputs = [each.input] if each.input else []
            runs = "per batch" if plan.origins[name] == EVENTS else "per request"
            if isinstance(each, UsesModel):
                inputs.append(each.model)
                runs = f"in the loop of {each.model}" if name in plan.tests_of(each.model) else runs
            columns = run.columns[name + each.outputs[0]] if each.outputs else []
            steps.append(OperatorSummary(name, KINDS[type(each)], inputs, runs, columns))
    return steps
