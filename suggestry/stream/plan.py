"""The query plan: the operators of a query file, in an order in which they can run."""

import hashlib
import re
import tomllib
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from importlib.resources import files
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import ValidationError

from suggestry.core.errors import SuggestryError
from suggestry.core.hashing import hash_value
from suggestry.core.section import unknown
from suggestry.ingest.formats.sheets import TextOptions
from suggestry.stream.operators import endpoints, learning, recommending
from suggestry.stream.operators.base import EVENTS, REQUESTS, Operator
from suggestry.stream.operators.sql import Sql

OPERATORS: dict[str, type[Operator]] = {
    EVENTS: endpoints.Events,
    REQUESTS: endpoints.Requests,
    "sql": Sql,
    "window": learning.Window,
    "extract_test_data": learning.ExtractTestData,
    "train_model": learning.TrainModel,
    "recommendation_candidates": recommending.RecommendationCandidates,
    "predict_rating": recommending.PredictRating,
    "recommend": recommending.Recommend,
    "test_prediction": learning.TestPrediction,
    "file": endpoints.File,
    "api": endpoints.Api,
    "dashboard": endpoints.Dashboard,
}
KINDS = {operator: kind for kind, operator in OPERATORS.items()}
MAX_OPERATORS, MAX_BYTES = 200, 1_000_000

T = TypeVar("T", bound=Operator)


@dataclass(frozen=True)
class Plan:
    path: Path
    operators: dict[str, Operator]
    """In topological order: each operator comes after those that it depends on."""
    origins: dict[str, str]
    """For each operator, the source that its rows come from: `EVENTS` or `REQUESTS`."""
    encoding: str = TextOptions.encoding
    """The encoding of the files that its SQL joins with."""

    def all(self, kind: type[T]) -> dict[str, T]:
        return {name: each for name, each in self.operators.items() if isinstance(each, kind)}

    def first(self, kind: type[T]) -> T | None:
        return next(iter(self.all(kind).values()), None)

    def tests_of(self, model: str) -> dict[str, recommending.PredictRating]:
        users = self.all(recommending.PredictRating).items()
        return {name: each for name, each in users if each.model == model and self.origins[name] == EVENTS}

    @property
    def plotted(self) -> set[str]:
        return {each.input for each in self.all(endpoints.Dashboard).values()}

    @property
    def learns_through_sql(self) -> bool:
        """Whether SQL feeds a model. The SQL may change user ids, so an erased user cannot be found in that model."""
        names = list(self.all(learning.TrainModel))
        for name in names:
            if source := self.operators[name].input:
                names.append(source.partition(".")[0])
        return not self.all(Sql).keys().isdisjoint(names)

    def without_files(self) -> Self:
        kept = {name: each for name, each in self.operators.items() if not isinstance(each, endpoints.File)}
        return replace(self, operators=kept)

    def hash(self) -> str:
        """A hash of all that affects the learnt state.

        A change to how lists are made therefore keeps the checkpoint.
        """
        learners = {
            name: [KINDS[type(each)], each.model_dump(exclude={"file", "tables"})]
            for name, each in self.operators.items()
            if self.origins[name] == EVENTS and not isinstance(each, endpoints.Sink)
        }
        tables = {
            f"{name}.{table}": hashlib.sha256(path.read_bytes()).hexdigest()
            for name, each in self.all(Sql).items()
            for table, path in each.tables.items()
            if name in learners
        }
        return hash_value([learners, tables])


def template() -> str:
    return (files("suggestry.stream") / "template.toml").read_text("utf-8")


def load_plan(path: Path) -> Plan:
    """Read a query file, and check all but the columns, which a `Run` checks as it starts."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise SuggestryError(f"a query may have {MAX_BYTES:,} bytes.")
        tables = tomllib.loads(path.read_text("utf-8-sig"))
        if len(tables) > MAX_OPERATORS:
            raise SuggestryError(f"a query may have {MAX_OPERATORS} operators.")
        return _ordered(path, {name: _operator(name, table, path.parent) for name, table in tables.items()})
    except (tomllib.TOMLDecodeError, UnicodeError, RecursionError) as error:
        raise SuggestryError(f"{path} is not valid TOML: {error}.") from error
    except OSError as error:
        raise SuggestryError(f"{path}: {error.strerror}.") from error
    except SuggestryError as error:
        raise SuggestryError(f"{path}: {error}") from None


def _operator(name: str, table: Any, folder: Path) -> Operator:
    if not re.fullmatch(r"[\w-]+", name) or not isinstance(table, dict) or "operator" not in table:
        raise SuggestryError(
            f'{name!r} must be a table with a plain name and an operator, such as operator = "window".'
        )
    if (kind := str(table.pop("operator"))) not in OPERATORS:
        raise SuggestryError(f"[{name}]: {unknown('operator', kind, list(OPERATORS))}.")
    try:
        return OPERATORS[kind].model_validate(table, context=folder)
    except ValidationError as error:
        mistake = error.errors()[0]
        where = "".join(f" {part}:" for part in mistake["loc"])
        raise SuggestryError(f"[{name}]:{where} {mistake['msg'].removeprefix('Value error, ')}.") from error


def _ordered(path: Path, operators: dict[str, Operator]) -> Plan:
    kinds = [KINDS[type(each)] for each in operators.values()]
    if kinds.count(EVENTS) != 1 or kinds.count(REQUESTS) > 1 or kinds.count("api") > 1:
        raise SuggestryError("a query has one `events` operator, and at most one `requests` and one `api`.")
    needs, origins = _feeders(operators), dict[str, str]()
    for name in _sorted(needs):
        each = operators[name]
        origins[name] = origins[needs[name][0]] if needs[name] else KINDS[type(each)]
        if each.only_for not in (None, origins[name]):
            raise SuggestryError(f"[{name}]: its input must come from {each.only_for}, not from {origins[name]}.")

    plan = Plan(path, operators, origins)
    for name, user in plan.all(recommending.UsesModel).items():
        if user.model not in (models := plan.all(learning.TrainModel)):
            raise SuggestryError(f"[{name}]: {unknown('model', user.model, list(models))}.")
        # Tests are predicted inside the model's training loop, so the model must run after the tests' input.
        if origins[name] == EVENTS:
            needs[user.model].append(needs[name][0])
        needs[name].append(user.model)
    for name, board in plan.all(endpoints.Dashboard).items():
        if board.input not in plan.all(learning.TestPrediction):
            raise SuggestryError(f"[{name}]: its input must be a test_prediction.")
    return replace(plan, operators={name: operators[name] for name in _sorted(needs)})


def _feeders(operators: dict[str, Operator]) -> dict[str, list[str]]:
    """For each operator but a source, the one that makes its input."""
    makers = {name + output: name for name, each in operators.items() for output in each.outputs}
    for name, each in operators.items():
        if not isinstance(each, endpoints.SourceOperator) and each.input not in makers:
            raise SuggestryError(f"[{name}]: {unknown('input', each.input, list(makers))}.")
    return {name: [makers[each.input]] if each.input else [] for name, each in operators.items()}


def _sorted(needs: dict[str, list[str]]) -> list[str]:
    """A topological order, as near to the file's as the needs allow."""
    sorter, order, ready = TopologicalSorter(needs), list[str](), set[str]()
    try:
        sorter.prepare()
    except CycleError as error:
        raise SuggestryError(f"there is a cycle: {' -> '.join(error.args[1])}.") from error
    while ready := ready.union(sorter.get_ready()):
        order.append(first := next(name for name in needs if name in ready))
        ready.remove(first)
        sorter.done(first)
    return order
