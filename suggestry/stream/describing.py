"""A plan, as it is printed."""

from dataclasses import dataclass

from suggestry.stream.operators.base import EVENTS
from suggestry.stream.operators.recommending import UsesModel
from suggestry.stream.plan import KINDS, Plan
from suggestry.stream.run import Run


@dataclass(frozen=True)
class Described:
    name: str
    operator: str
    inputs: list[str]
    runs: str
    columns: list[str]
    """Of its output."""


def describe(plan: Plan) -> list[Described]:
    """Raises if a column is missing."""
    steps = []
    with Run(plan.without_files()) as run:
        for name, each in plan.operators.items():
            inputs, runs = (
                [each.input] if each.input else [],
                "per batch" if plan.origins[name] == EVENTS else "per request",
            )
            if isinstance(each, UsesModel):
                inputs.append(each.model)
                runs = f"in the loop of {each.model}" if name in plan.tests_of(each.model) else runs
            columns = run.columns[name + each.outputs[0]] if each.outputs else []
            steps.append(Described(name, KINDS[type(each)], inputs, runs, columns))
    return steps
