"""What must be computed, and why: a pure comparison of fingerprints."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from suggestry.storage.artifacts.nodes import Node, filtered
from suggestry.storage.artifacts.results import Output, Result

_NAMES_SHOWN = 3
_DAYS = filtered("events")


@dataclass(frozen=True)
class Task:
    """How one node is computed."""

    node: Node
    step: partial[Output]
    """A function of the `Inputs`. Its keywords are all of the settings that it reads."""
    code: str
    """A hash of the code that the step runs."""
    settings: dict[str, Any]
    """The keywords, as JSON."""
    upstream: tuple[Node, ...] = ()
    imported: Mapping[Node, Result] = field(default_factory=dict)
    """Inputs that no task makes."""
    modules: tuple[str, ...] = ()
    """The modules that `code` is a hash of."""


@dataclass(frozen=True)
class Fingerprint:
    code: str
    settings: dict[str, Any]
    inputs: dict[str, str]


@dataclass(frozen=True)
class Record:
    """What a node was last computed from, and what came of it."""

    fingerprint: Fingerprint
    result: Result


@dataclass(frozen=True)
class Due:
    node: Node
    why: str
    ready: bool
    """Whether no upstream node is due. A node that must wait for one may turn out to need no rerun."""


def plan(tasks: Iterable[Task], records: Mapping[Node, Record]) -> list[Due]:
    """The nodes that are out of date. Each task must come after its upstream tasks."""
    due: dict[Node, Due] = {}
    for task in tasks:
        awaited = [str(node) for node in task.upstream if node in due]
        if task.node not in records:
            why = "it has not been computed"
        else:
            before = records[task.node].fingerprint
            why = _change_in_recipe(before, task)
            if not why and awaited:
                why = f"if {_list(awaited)} {'changes' if len(awaited) == 1 else 'change'}"
            why = why or _change_in_inputs(before, fingerprint(task, records))
        if why:
            due[task.node] = Due(task.node, why, ready=not awaited)
    return list(due.values())


def fingerprint(task: Task, records: Mapping[Node, Record]) -> Fingerprint:
    results = {**task.imported, **{node: records[node].result for node in task.upstream}}
    # An empty day adds nothing, so a new day whose every row is filtered out reruns no model.
    inputs = {str(node): each.hash for node, each in results.items() if each.main.rows or node.asset != _DAYS}
    return Fingerprint(task.code, task.settings, inputs)


def _change_in_recipe(before: Fingerprint, task: Task) -> str:
    if names := _differing(before.settings, task.settings):
        return f"its settings changed ({_list(names)})"
    return "its code changed" if before.code != task.code else ""


def _change_in_inputs(before: Fingerprint, now: Fingerprint) -> str:
    names = _differing(before.inputs, now.inputs)
    return f"{_list(names)} changed" if names else ""


def _differing(before: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    return sorted(name for name in before.keys() | now.keys() if before.get(name) != now.get(name))


def _list(names: list[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more
