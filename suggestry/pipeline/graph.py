"""Every task of a build, for given settings and imports."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

from pydantic_core import to_jsonable_python

from suggestry.data.tables import TABLES, WHOLE
from suggestry.importing.ledger import Batches
from suggestry.pipeline.code import hash_code
from suggestry.pipeline.inputs import Output, Result
from suggestry.pipeline.nodes import RANKED, SERVE, VALIDATED, Node, filtered, raw
from suggestry.pipeline.planner import Task
from suggestry.pipeline.steps import candidate, filtering, merging, modelling, ranking
from suggestry.settings import Settings
from suggestry.storage.lake import Stored


def tasks(settings: Settings, imports: Mapping[str, Mapping[str, Batches]]) -> Iterator[Task]:
    """Upstream tasks first. `imports` holds the batches of each partition of each table."""
    data: dict[str, list[Node]] = {table: [] for table in TABLES}
    for table, nodes in data.items():
        partitions = imports[table] or ({} if table == "events" else {WHOLE: Batches()})
        for partition, batches in partitions.items():
            merged, kept = Node(raw(table), partition), Node(filtered(table), partition)
            yield _task(merged, merging.merge, imported=_imported(table, batches), table=table)
            if table == "events":
                yield _task(kept, filtering.events, [merged], names=settings.events.names)
            else:
                yield _task(kept, filtering.records, [merged], table=table)
            nodes.append(kept)

    scale = settings.events.rating_scale
    for name, chosen in settings.models.items():
        read = [node for table in chosen.model.reads for node in data[table]]
        yield _task(
            Node(name, SERVE), modelling.propose, read, model=chosen.model, settings=chosen.settings, rating_scale=scale
        )

    models = [Node(name, SERVE) for name in settings.models]
    personal = [name for name, chosen in settings.models.items() if chosen.model.personal]
    yield _task(RANKED, ranking.rank, models, personal=personal)
    everything = [node for nodes in data.values() for node in nodes]
    yield _task(VALIDATED, candidate.assemble, [RANKED, *models, *everything], rating_scale=scale)


def _task(
    node: Node,
    step: Callable[..., Output],
    upstream: Sequence[Node] = (),
    *,
    imported: Mapping[Node, Result] | None = None,
    **keywords: object,
) -> Task:
    classes = [value for value in keywords.values() if isinstance(value, type)]
    code = hash_code(step.__module__, *(each.__module__ for each in classes))
    settings = to_jsonable_python(keywords, fallback=lambda each: f"{each.__module__}:{each.__qualname__}")
    # Flattened, so that a plan can name the very key that changed.
    settings |= {f"models.{node.asset}.{key}": value for key, value in settings.pop("settings", {}).items()}
    return Task(node, partial(step, **keywords), code, settings, tuple(upstream), imported or {})


def _imported(table: str, batches: Batches) -> dict[Node, Result]:
    def numbered(stored: list[Stored]) -> Result:
        return Result({str(position): batch for position, batch in enumerate(stored)})

    found = {merging.IMPORTS: batches.current, merging.REPLACED: batches.replaced if table == "items" else []}
    return {node: numbered(stored) for node, stored in found.items() if stored}
