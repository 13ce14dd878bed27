"""What has changed between two builds: their data, their settings and their code."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

from suggestry.data.cuts import SERVE
from suggestry.data.tables import TABLES
from suggestry.releases.validation.verdicts import Measures
from suggestry.storage.artifacts.nodes import RANKER, SNAPSHOTS, VALIDATED, Node, filtered
from suggestry.storage.artifacts.planner import Record
from suggestry.storage.artifacts.results import Result

_NAMES_SHOWN = 4
_SETTINGS = (
    (RANKER, "models.", "models."),
    (Node(SNAPSHOTS, SERVE), "rating_scale", "events.rating_scale"),
    (VALIDATED, "online.event_names.", "events.names."),
    *((VALIDATED, f"online.{name}.", f"{name}.") for name in ("rules", "live", "clients", "notifications", "traces")),
)
"""For each group of settings: the node whose fingerprint has it, its prefix there, and its name in suggestry.toml."""


@dataclass(frozen=True)
class Changes:
    """A line for each change."""

    data: list[str]
    settings: list[str]
    code: list[str]


def recipe_of(records: Mapping[Node, Record]) -> Measures:
    """The `settings` by name, and a hash of each asset's `code`, that the records were computed with."""
    settings = {
        name + key.removeprefix(prefix): value
        for node, prefix, name in _SETTINGS
        if node in records
        for key, value in records[node].fingerprint.settings.items()
        if key.startswith(prefix)
    }
    code = {node.asset: each.fingerprint.code[:12] for node, each in records.items() if each.fingerprint.code}
    return {"settings": settings, "code": code}


def changes(live: Result, candidate: Result, before: Measures, after: Measures) -> Changes:
    """Compare two builds. `before` and `after` are the measures of their `input_volume` checks."""
    data = [
        f"{table.capitalize()}: {before[table]:,} → {after[table]:,} ({after[table] - before[table]:+,})"
        for table in TABLES
        if table in before and table in after and before[table] != after[table]
    ] + _inputs(live.facts["inputs"], candidate.facts["inputs"])
    if not (before.get("recipe") and after.get("recipe")):
        unknown = [f"Not recorded for the {'candidate' if before.get('recipe') else 'live release'}."]
        return Changes(data, unknown, unknown)
    old, new = before["recipe"], after["recipe"]
    rewritten = sorted(asset for asset, code in new["code"].items() if old["code"].get(asset, code) != code)
    code = [f"Code or libraries of {_some(rewritten)}"] if rewritten else []
    return Changes(data, _settings(old["settings"], new["settings"]), code)


def _inputs(before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    """The days and tables that were added, changed or removed, given each one's hash in both builds."""
    found = {
        "Added": after.keys() - before.keys(),
        "Changed": {name for name in after.keys() & before.keys() if before[name] != after[name]},
        "Gone": before.keys() - after.keys(),
    }
    return [
        f"{how}: {_some([name.removeprefix(filtered('')) for name in sorted(names)])}"
        for how, names in found.items()
        if names
    ]


def _settings(before: Measures, after: Measures) -> list[str]:
    """A line for each changed setting. A model that was turned on or off gets one line in all."""
    had, has = ({key.removesuffix("class") for key in each if key.endswith(".class")} for each in (before, after))
    switched = tuple(sorted(had ^ has))
    return [f"{model[:-1]}: turned {'on' if model in has else 'off'}" for model in switched] + [
        f"{key}: {_value(before.get(key))} → {_value(after.get(key))}"
        for key in sorted(before.keys() | after.keys())
        if before.get(key) != after.get(key) and not key.startswith(switched)
    ]


def _value(value: object) -> str:
    return "not set" if value is None else json.dumps(value, ensure_ascii=False)


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more
