"""The asset graph: every task of a build, for given settings and data. Dagster's assets are derived from it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic_core import to_jsonable_python

from suggestry.data.cuts import EVAL, REPLAY, SERVE, choose_cuts
from suggestry.data.tables import TABLES, WHOLE
from suggestry.ingest.ledger import Batches
from suggestry.models.base import ChosenModel
from suggestry.pipeline.days import activity, batches_of, partition_days
from suggestry.pipeline.sources import providers
from suggestry.pipeline.steps import (
    candidate,
    embeddings,
    evaluation,
    filtered_table,
    live_examples,
    live_ranker,
    model,
    ranked_lists,
    ranker,
    raw_table,
    search_index,
    snapshot,
    who_to_follow,
)
from suggestry.site.settings import Settings
from suggestry.storage.artifacts import nodes
from suggestry.storage.artifacts.code import hash_code
from suggestry.storage.artifacts.nodes import (
    EXAMPLES,
    IMPRESSION_EXAMPLES,
    READ_EXAMPLES,
    SNAPSHOTS,
    Node,
    filtered,
    raw,
)
from suggestry.storage.artifacts.planner import Record, Task
from suggestry.storage.artifacts.results import Output, Result
from suggestry.storage.lake import Stored

BY_DAY = (raw("events"), filtered("events"))
"""The assets that are partitioned by day. Any other that has partitions has one for each cut."""

Imports = Mapping[str, Mapping[str, Batches]]
"""The batches of each partition of each table."""


def tasks(settings: Settings, imports: Imports, records: Mapping[Node, Record]) -> Iterator[Task]:
    """A build's tasks, upstream ones first. The cuts depend on the filtered events, so `records` can change them."""
    partitions = partition_days(imports["events"])
    yield from _tables(settings, {**imports, "events": {name: batches_of(days) for name, days in partitions.items()}})
    models, rules = settings.models, settings.rules
    tables = [Node(filtered(table)) for table in TABLES if table != "events"]

    embedded = [nodes.EMBEDDINGS] if settings.embeddings.model else []
    if embedded:
        task = _task(nodes.EMBEDDINGS, embeddings.embed, [Node(filtered("items"))], model=settings.embeddings.model)
        # The earlier embeddings only save work, so they are not in the fingerprint.
        earlier = records.get(nodes.EMBEDDINGS)
        yield replace(task, step=partial(task.step, earlier=earlier and earlier.result))

    def fitted(cut: str, names: Iterable[str] = models) -> list[Node]:
        return [Node(asset, cut) for asset in (SNAPSHOTS, *names)]

    items = imports["items"].get(WHOLE, Batches())
    imported = max((batch.rows for batch in items.current if batch not in items.posted), default=0)
    read_by_snapshots: dict[str, Any] = {
        "rating_scale": settings.events.rating_scale,
        "max_age_days": rules.max_age_days,
        "imported_items": imported,
    }
    cuts = choose_cuts(*activity(partitions, records))
    for cut in cuts:
        days = [Node(filtered("events"), name) for name, held in partitions.items() if any(map(cut.needs, held))]
        taken = Node(SNAPSHOTS, cut.name)
        yield _task(taken, snapshot.take, days + tables + embedded, cut=cut, **read_by_snapshots)
        for name, chosen in models.items():
            yield _task(Node(name, cut.name), model.propose, [taken], models={name: chosen})
        if cut.name not in (SERVE, REPLAY):
            yield _task(Node(EXAMPLES, cut.name), ranker.gather_examples, fitted(cut.name), models=models)

    examples = [Node(EXAMPLES, cut.name) for cut in cuts if cut.name not in (SERVE, REPLAY)]
    training = [node for node in examples if node.partition != EVAL]
    yield _task(nodes.TRAINING_RANKERS, ranker.train_rankers, training)
    compared = [nodes.TRAINING_RANKERS, *examples, *fitted(EVAL)]
    yield _task(nodes.RANKER, ranker.choose_rankers, compared, models=models, rules=rules)
    yield _task(nodes.RANKED, ranked_lists.rank, [nodes.RANKER, *fitted(SERVE)], models=models, rules=rules)
    yield _task(nodes.SEARCH, search_index.index, [Node(filtered("items")), *embedded])
    tied = providers(models, "ties")
    # People are ranked by weights from the latest training period, which tomorrow's build reuses.
    settled = next((cut.name for cut in cuts if cut.start and cut.name not in (EVAL, REPLAY)), SERVE)
    yield _task(nodes.FOLLOW_RANKER, who_to_follow.train_ranker, fitted(settled, tied), cut=settled, models=tied)
    yield _task(nodes.WHO_TO_FOLLOW, who_to_follow.suggest, [nodes.FOLLOW_RANKER, *fitted(SERVE, tied)], models=tied)
    periods = [cut.name for cut in cuts if cut.start] or [EVAL]
    replaying: dict[str, Any] = {"models": models, "rules": rules, "live": settings.live}
    replayed = {READ_EXAMPLES: live_examples.reads, IMPRESSION_EXAMPLES: live_examples.impressions}
    for period in periods:
        for asset, step in replayed.items():
            yield _task(Node(asset, period), step, fitted(period), cut=period, **replaying)
    learnt_from = [Node(asset, period) for asset in replayed for period in periods]
    scored = [nodes.RANKER, *fitted(periods[0])]
    yield _task(nodes.LIVE_RANKER, live_ranker.train_live_ranker, learnt_from + scored, cuts=periods, **replaying)
    judged = [nodes.RANKER, nodes.LIVE_RANKER, Node(SNAPSHOTS, SERVE), *fitted(EVAL)]
    yield _task(nodes.EVALUATION, evaluation.evaluate, judged)
    packed = providers(models, "charts", "neighbours", "ties")
    online = {
        "event_names": settings.events.names,
        "embeddings": settings.embeddings,
        "traces": settings.traces,
        "rules": rules,
        "clients": settings.clients,
        "live": settings.live,
        "notifications": settings.notifications,
    }
    contents = [nodes.RANKED, nodes.EVALUATION, nodes.SEARCH, nodes.WHO_TO_FOLLOW, nodes.LIVE_RANKER, *fitted(SERVE)]
    yield _task(nodes.VALIDATED, candidate.assemble, contents, models=packed, online=online)


def outline(settings: Settings) -> list[Task]:
    """The tasks of a site with one busy day. They have every asset, and every dependency between two."""
    day = Batches(current=[Stored("", "", rows=1_000_000, checksum="")])
    return list(tasks(settings, {table: {} for table in TABLES} | {"events": {"2000-01-01": day}}, {}))


def _tables(settings: Settings, imports: Imports) -> Iterator[Task]:
    for table in TABLES:
        partitions = imports[table] or ({} if table == "events" else {WHOLE: Batches()})
        for partition, batches in partitions.items():
            merged, kept = Node(raw(table), partition), Node(filtered(table), partition)
            yield _task(merged, raw_table.merge, imported=_imported(table, batches), table=table)
            if table == "events":
                yield _task(kept, filtered_table.events, [merged], names=settings.events.names)
            else:
                yield _task(kept, filtered_table.records, [merged], table=table)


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
    """The settings with dotted keys, so that a plan can name the very one that changed."""
    for key, value in settings.items():
        yield from _flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]


def _imported(table: str, batches: Batches) -> dict[Node, Result]:
    replaced = table == "items" and batches.history != batches.current
    found = {raw_table.IMPORTS: batches.current, raw_table.HISTORY: batches.history if replaced else []}
    return {node: Result({str(n): batch for n, batch in enumerate(stored)}) for node, stored in found.items() if stored}
