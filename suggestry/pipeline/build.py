"""A home's tasks and records, and the one way in which a node is computed."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import groupby

from more_itertools import chunked
from sqlalchemy import Connection, select

from suggestry.bundle.manifests import register_candidate
from suggestry.core.errors import SuggestryError
from suggestry.core.matrices.blas import one_blas_thread
from suggestry.data.cuts import SERVE
from suggestry.data.tables import TABLES, WHOLE
from suggestry.ingest.ledger import batches_by_partition, end_waiting
from suggestry.pipeline import graph
from suggestry.pipeline.cluster import Cluster
from suggestry.pipeline.execution import in_process, naming_failures, run_step, with_shards
from suggestry.pipeline.memory import release_unused
from suggestry.pipeline.progress import report
from suggestry.site.home import Home
from suggestry.storage.artifacts import planner
from suggestry.storage.artifacts.nodes import EMBEDDINGS, LIVE_RANKER, SNAPSHOTS, VALIDATED, Node, filtered, raw
from suggestry.storage.artifacts.planner import Due, Record
from suggestry.storage.artifacts.records import load_records, save_records
from suggestry.storage.artifacts.results import Inputs, Result
from suggestry.storage.eventlog.log import pinned_offset
from suggestry.storage.schema import batches

_TABLES = {stage(table) for stage in (raw, filtered) for table in TABLES}
_LOCAL_ONLY = {*_TABLES, EMBEDDINGS.asset, VALIDATED.asset}
"""Never sent to Dask: the tables are quick, the embedding model is on this host, and the candidate is checked here."""
_DAYS_AT_ONCE, _DAYS_PER_COMMIT = 4, 256
"""Days are computed in threads and committed in batches, since there may be thousands that mostly wait for storage."""


class Build:
    """A home's tasks and records, as they were when it was made. To compute, make and use it under `home.lock()`."""

    def __init__(self, home: Home, *, with_waiting: bool = True) -> None:
        """Without the imports that wait for the daily build, it is only for planning."""
        self.home = home
        with home.state.read() as db:
            self._imports = {table: batches_by_partition(db, table, with_waiting=with_waiting) for table in TABLES}
            records = load_records(db)
        self.tasks = {task.node: task for task in graph.tasks(home.settings, self._imports, records)}
        files = home.lake.keys()
        self.records = {
            node: record
            for node, record in records.items()
            if all(part.key in files for part in record.result.parts.values())
        }
        self._cluster: Cluster | None = None
        self._due: list[Due] = []

    @property
    def has_data(self) -> bool:
        """Whether any events or items have been imported or taken in. Either will make a release."""
        return any(each.current for table in ("events", "items") for each in self._imports[table].values())

    def plan(self) -> list[Due]:
        return planner.plan(self.tasks.values(), self.records)

    def ancestors(self, *nodes: Node) -> set[Node]:
        """The nodes, and all that they are made from."""
        found = set(nodes)
        for task in reversed(self.tasks.values()):
            found.update(task.upstream if task.node in found else ())
        return found

    def partitions(self, asset: str) -> list[str]:
        return [node.partition for node in self.tasks if node.asset == asset]

    def waves(self, is_wanted: Callable[[Node], bool]) -> Generator[list[Node]]:
        """The nodes to compute next, of the wanted ones and their ancestors. Compute them before asking for more.

        It plans again after each wave, since a rerun whose output is unchanged stops there.
        """
        with self._on_cluster():
            while True:
                needed = self.ancestors(*filter(is_wanted, self.tasks))
                self._due = [due for due in self.plan() if due.node in needed]
                if not (ready := [due.node for due in self._due if due.ready]):
                    return
                # The cuts are chosen from the filtered days, so nothing but tables is computed until those are.
                has_days = any(node.asset in graph.BY_DAY for node in ready)
                yield [node for node in ready if node.asset in _TABLES] if has_days else ready
                if any(node.asset == filtered("events") for node in ready):
                    tasks = graph.tasks(self.home.settings, self._imports, self.records)
                    self.tasks = {task.node: task for task in tasks}

    def compute(self, node: Node, run_id: str | None = None) -> Result:
        """Compute a node from its inputs as they are now, and commit it."""
        (committed,) = self.compute_all([node], run_id)
        return committed[node]

    def compute_all(self, nodes: Sequence[Node], run_id: str | None = None) -> Iterator[dict[Node, Result]]:
        """Compute independent nodes, and yield each commit: one node, or many days of one asset."""
        for asset, alike in groupby(nodes, lambda node: node.asset):
            if asset not in graph.BY_DAY:
                yield from (self._commit({node: self._result(node)}, run_id) for node in alike)
                continue
            for days in chunked(alike, _DAYS_PER_COMMIT):
                with ThreadPoolExecutor(_DAYS_AT_ONCE) as pool:
                    results = dict(zip(days, pool.map(self._result_of_day, days), strict=True))
                yield self._commit(results, run_id)

    def inputs(self, nodes: Iterable[Node]) -> Inputs:
        try:
            return Inputs(self.home.lake, {node: self.records[node].result for node in nodes})
        except KeyError as error:
            raise SuggestryError(
                f"{error.args[0]} has not been computed. `suggestry run`, or the build job, computes all that is due."
            ) from None

    def _result_of_day(self, node: Node) -> Result:
        with naming_failures(node):
            return run_step(node, self.tasks[node].step, self._inputs_of(node))[0]

    def _result(self, node: Node) -> Result:
        if node == VALIDATED and (stale := [due for due in self.plan() if due.node != VALIDATED]):
            raise SuggestryError(
                f"{stale[0].node} is out of date: {stale[0].why}. Use `suggestry run`, or the build job."
            )
        inputs = self._inputs_of(node)
        report(f"Computing {node}")
        with self._on_cluster() as cluster:
            if cluster and node.asset not in _TABLES:
                self._start_ahead(cluster, node)
                if node in cluster:
                    return cluster.result(node)
        release_unused()
        with naming_failures(node):
            with one_blas_thread():
                shared, per_user = run_step(node, self.tasks[node].step, inputs)
            return with_shards(node, inputs, shared, per_user, self.home.settings.compute.users_per_shard, in_process)

    @contextmanager
    def _on_cluster(self) -> Iterator[Cluster | None]:
        """The Dask cluster, or None if no scheduler is set. Nested blocks share one."""
        if self._cluster or not self.home.settings.compute.scheduler:
            yield self._cluster
            return
        with closing(Cluster(self.home.lake, self.home.settings.compute)) as self._cluster:
            try:
                yield self._cluster
            finally:
                self._cluster, self._due = None, []

    def _start_ahead(self, cluster: Cluster, node: Node) -> None:
        """Start every due node on the cluster, except those that wait for a node which this process computes.

        The rankers' inputs have priority. The rankers train one after the other, each on one worker, and the other
        steps can fill that time. Otherwise the graph's order holds, which keeps a cut's steps together.
        """
        due, urgent = [each.node for each in self._due] or [node], self.ancestors(LIVE_RANKER)
        held_back = set[Node]()
        for place, task in enumerate(self.tasks[each] for each in due if each not in cluster):
            if task.node.asset in _LOCAL_ONLY or not held_back.isdisjoint(task.upstream):
                held_back.add(task.node)
            else:
                cluster.start(task, self.records, len(due) * (1 + (task.node in urgent)) - place)

    def _inputs_of(self, node: Node) -> Inputs:
        task = self.tasks[node]
        return Inputs(self.home.lake, {**task.imported, **self.inputs(task.upstream).results})

    def _commit(self, results: dict[Node, Result], run_id: str | None) -> dict[Node, Result]:
        records = {}
        with self.home.state.write() as db:
            for node, result in results.items():
                if node == VALIDATED:
                    result = self._with_provenance(db, result, run_id)
                    register_candidate(db, result)
                elif node.asset == raw("items"):
                    end_waiting(db)
                records[node] = Record(planner.fingerprint(self.tasks[node], self.records), result)
            save_records(db, records)
        self.records |= records
        return {node: record.result for node, record in records.items()}

    def _with_provenance(self, db: Connection, candidate: Result, run_id: str | None) -> Result:
        """The candidate with facts about what it was built from. They do not affect its id."""
        results = {
            node: self.records[node].result
            for node in self.tasks
            if (node.partition in (WHOLE, SERVE) or node.asset == raw("events")) and node != VALIDATED
        }
        import_of = {row.stored["key"]: row.import_id for row in db.execute(select(batches).order_by(batches.c.id))}
        imports = {
            str(node): sorted(
                {import_of[batch.key] for each in task.imported.values() for batch in each.parts.values()}
            )
            for node, task in self.tasks.items()
            if task.imported
        }
        read = self.records[Node(SNAPSHOTS, SERVE)].fingerprint.inputs
        provenance = {
            "log_offset": pinned_offset(db),
            "run": run_id,
            "inputs": {name: version for name, version in read.items() if name != str(EMBEDDINGS)},
            "versions": {str(node): result.hash for node, result in results.items()},
            "imports": imports,
        }
        return replace(candidate, facts=candidate.facts | provenance)


def catch_up(build: Build, is_wanted: Callable[[Node], bool], run_id: str) -> Iterator[dict[Node, Result]]:
    """Compute what is due of the wanted nodes and their ancestors, and yield each commit."""
    with closing(build.waves(is_wanted)) as waves:
        for wave in waves:
            yield from build.compute_all(wave, run_id)
