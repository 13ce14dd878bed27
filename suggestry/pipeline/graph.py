"""Every task of a build, for given settings and data."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from pydantic_core import to_jsonable_python

from suggestry.artifacts.code import hash_code
from suggestry.artifacts.nodes import (
    EVALUATION,
    EXAMPLES,
    LIVE_MIX,
    RANKED,
    RANKER,
    SEARCH,
    SNAPSHOTS,
    VALIDATED,
    WHO_TO_FOLLOW,
    Node,
    filtered,
    raw,
)
from suggestry.artifacts.planner import Record, Task
from suggestry.artifacts.results import Output, Result
from suggestry.data.cuts import EVAL, SERVE, choose_cuts
from suggestry.data.tables import TABLES, WHOLE
from suggestry.ingest.ledger import Batches
from suggestry.models.base import ChosenModel
from suggestry.pipeline.days import activity, batches_of, partition_days
from suggestry.pipeline.steps import (
    candidate,
    cutting,
    evaluating,
    filtering,
    indexing,
    merging,
    mixing,
    modelling,
    ranking,
    suggesting,
    training,
)
from suggestry.settings.site import Settings
from suggestry.storage.lake import Stored

Imports = Mapping[str, Mapping[str, Batches]]
"""The batches of each partition of each table."""


def tasks(settings: Settings, imports: Imports, records: Mapping[Node, Record]) -> Iterator[Task]:
    """Upstream tasks first. Which cuts there are depends on the filtered events, so `records` can change the tasks."""
    partitions = partition_days(imports["events"])
    yield from _tables(settings, {**imports, "events": {name: batches_of(days) for name, days in partitions.items()}})
    models, rules = settings.models, settings.rules
    tables = [Node(filtered(table)) for table in TABLES if table != "events"]

    def fitted(cut: str) -> list[Node]:
        return [Node(asset, cut) for asset in (SNAPSHOTS, *models)]

    items = imports["items"].get(WHOLE, Batches())
    imported = max((batch.rows for batch in items.current if batch not in items.posted), default=0)
    cuts = choose_cuts(*activity(partitions, records))
    for cut in cuts:
        snapshot, days = (
            Node(SNAPSHOTS, cut.name),
            [Node(filtered("events"), name) for name, held in partitions.items() if any(map(cut.needs, held))],
        )
        scale = settings.events.rating_scale
        settings_read: dict[str, Any] = {
            "rating_scale": scale,
            "max_age_days": rules.max_age_days,
            "imported_items": imported,
        }
        yield _task(snapshot, cutting.take, days + tables, cut=cut, **settings_read)
        for name, model in models.items():
            yield _task(Node(name, cut.name), modelling.propose, [snapshot], models={name: model})
        if cut.name != SERVE:
            yield _task(Node(EXAMPLES, cut.name), training.gather_examples, fitted(cut.name), models=models)

    examples = [Node(EXAMPLES, cut.name) for cut in cuts if cut.name != SERVE]
    yield _task(RANKER, training.choose_rankers, examples + fitted(EVAL), models=models, rules=rules)
    yield _task(EVALUATION, evaluating.evaluate, [RANKER, Node(SNAPSHOTS, SERVE), *fitted(EVAL)])
    yield _task(RANKED, ranking.rank, [RANKER, *fitted(SERVE)], models=models, rules=rules)
    yield _task(SEARCH, indexing.index, [Node(filtered("items"))])
    yield _task(WHO_TO_FOLLOW, suggesting.suggest, [Node(SNAPSHOTS, SERVE), Node("real_graph", SERVE)])
    replayed = [RANKER, Node(SNAPSHOTS, SERVE), Node(SNAPSHOTS, EVAL)]
    yield _task(LIVE_MIX, mixing.measure, replayed, cut=cuts[1], live=settings.live)
    charted = {name: models[name] for name in ("popular", "trending")}
    online = {
        "event_names": settings.events.names,
        "traces": settings.traces,
        "rules": rules,
        "clients": settings.clients,
        "live": settings.live,
        "notifications": settings.notifications,
    }
    yield _task(
        VALIDATED,
        candidate.assemble,
        [RANKED, EVALUATION, SEARCH, WHO_TO_FOLLOW, LIVE_MIX, *fitted(SERVE)],
        models=charted,
        online=online,
    )


def _tables(settings: Settings, imports: Imports) -> Iterator[Task]:
    for table in TABLES:
        partitions = imports[table] or ({} if table == "events" else {WHOLE: Batches()})
        for partition, batches in partitions.items():
            merged, kept = Node(raw(table), partition), Node(filtered(table), partition)
            yield _task(merged, merging.merge, imported=_imported(table, batches), table=table)
            if table == "events":
                yield _task(kept, filtering.events, [merged], names=settings.events.names)
            else:
                yield _task(kept, filtering.records, [merged], table=table)


def _task(
    node: Node,
    step: Callable[..., Output],
    upstream: Sequence[Node] = (),
    *,
    imported: Mapping[Node, Result] | None = None,
    **keywords: object,
) -> Task:
    modules = [step.__module__]

    def describe(chosen: ChosenModel) -> object:
        modules.append(chosen.model.__module__)
        return {
            "class": f"{chosen.model.__module__}:{chosen.model.__qualname__}",
            **chosen.settings.model_dump(mode="json"),
        }

    settings = dict(_flattened(to_jsonable_python(keywords, fallback=describe)))
    code = hash_code(*modules)
    return Task(node, partial(step, **keywords), code, settings, tuple(upstream), imported or {}, tuple(modules))


def _flattened(settings: dict[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    """With dotted keys, so that a plan can name the very one that changed."""
    for key, value in settings.items():
        yield from _flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]


def _imported(table: str, batches: Batches) -> dict[Node, Result]:
    def numbered(stored: list[Stored]) -> Result:
        return Result({str(position): batch for position, batch in enumerate(stored)})

    replaced = table == "items" and batches.history != batches.current
    found = {merging.IMPORTS: batches.current, merging.HISTORY: batches.history if replaced else []}
    return {node: numbered(stored) for node, stored in found.items() if stored}
