"""A home's tasks and records, and the one way in which a node is computed."""

import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, nullcontext
from dataclasses import replace
from pathlib import PurePosixPath

from sqlalchemy import Connection, select

from suggestry.artifacts import planner
from suggestry.artifacts.nodes import SNAPSHOTS, VALIDATED, Node
from suggestry.artifacts.planner import Due, Record
from suggestry.artifacts.records import load_records, save_record
from suggestry.artifacts.results import Inputs, Output, PerUser, Result
from suggestry.bundle.manifests import register_candidate
from suggestry.data.cuts import SERVE
from suggestry.data.tables import TABLES, WHOLE
from suggestry.errors import SuggestryError
from suggestry.eventlog.log import pinned_offset
from suggestry.home import Home
from suggestry.ingest.ledger import batches_by_partition
from suggestry.matrices.blas import one_blas_thread
from suggestry.pipeline import graph
from suggestry.pipeline.cluster import on_cluster
from suggestry.pipeline.memory import release_unused
from suggestry.pipeline.progress import report
from suggestry.pipeline.shards import Parts, ShardedStep, in_process
from suggestry.storage.schema import batches


class Build:
    """Reads the home's state when it is made. To compute, make it and use it while holding `home.lock()`."""

    def __init__(self, home: Home) -> None:
        self.home = home
        with home.state.read() as db:
            imports = {table: batches_by_partition(db, table) for table in TABLES}
            records = load_records(db)
        self.tasks = {task.node: task for task in graph.tasks(home.settings, imports, records)}
        files = home.lake.keys()
        self.records = {
            node: record
            for node, record in records.items()
            if all(part.key in files for part in record.result.parts.values())
        }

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

    def compute(self, node: Node, run_id: str | None = None) -> Result:
        """Compute a node from its inputs as they are now, and commit it."""
        task = self.tasks[node]
        if node == VALIDATED and (stale := [due for due in self.plan() if due.node != VALIDATED]):
            raise SuggestryError(
                f"{stale[0].node} is out of date: {stale[0].why}. Use `suggestry run`, or the build job."
            )
        inputs = Inputs(self.home.lake, {**task.imported, **self.inputs(task.upstream).results})
        if not (is_day := node.asset in graph.BY_DAY):  # There may be thousands of days, and each is quick.
            report(f"Computing {node}")
            release_unused()
        try:
            with nullcontext() if is_day else one_blas_thread():
                result, per_user = self._store(node, task.step(inputs))
            if per_user:
                job = ShardedStep(node, per_user, Inputs(inputs.lake, {**inputs.results, node: result}))
                result = replace(result, parts=self._in_shards(job) | result.parts)
        except SuggestryError:
            raise
        except Exception as error:
            where = traceback.extract_tb(error.__traceback__)[-1]
            raise SuggestryError(f"{node} failed with {error!r}, at {where.filename}:{where.lineno}.") from error
        with self.home.state.write() as db:
            if node == VALIDATED:
                result = self._with_provenance(db, result, run_id)
                register_candidate(db, result)
            record = Record(planner.fingerprint(task, self.records), result)
            save_record(db, node, record)
        self.records[node] = record
        return result

    def inputs(self, nodes: Iterable[Node]) -> Inputs:
        try:
            return Inputs(self.home.lake, {node: self.records[node].result for node in nodes})
        except KeyError as error:
            raise SuggestryError(
                f"{error.args[0]} has not been computed. `suggestry run`, or the build job, computes all that is due."
            ) from None

    def _with_provenance(self, db: Connection, candidate: Result, run_id: str | None) -> Result:
        """None of this is in the candidate's id."""
        results = {
            node: self.records[node].result
            for node in self.tasks
            if node.partition in (WHOLE, SERVE) and node != VALIDATED
        }
        import_of = {row.stored["key"]: row.import_id for row in db.execute(select(batches).order_by(batches.c.id))}
        imports = {
            str(node): sorted(
                {import_of[batch.key] for each in task.imported.values() for batch in each.parts.values()}
            )
            for node, task in self.tasks.items()
            if task.imported
        }
        provenance = {
            "log_offset": pinned_offset(db),
            "run": run_id,
            "inputs": self.records[Node(SNAPSHOTS, SERVE)].fingerprint.inputs,
            "versions": {str(node): result.hash for node, result in results.items()},
            "imports": imports,
        }
        return replace(candidate, facts=candidate.facts | provenance)

    def _in_shards(self, job: ShardedStep) -> Parts:
        settings, parts = self.home.settings.compute, Parts()
        shards = job.shards(settings.users_per_shard)
        release_unused()
        if settings.scheduler:
            finished = on_cluster(job, shards, self.tasks[job.node].modules, settings)
        else:
            finished = in_process(job, shards)
        with closing(finished):
            for done, found in enumerate(finished, 1):
                parts |= found
                report(f"Computing {job.node}: {done:,} of {len(shards):,} shards done")
        return parts

    def _store(self, node: Node, output: Output) -> tuple[Result, PerUser | None]:
        """Keeps no hold on the frames, whose memory the shards will need."""
        folder = PurePosixPath(*node)
        parts = {
            PurePosixPath(name).stem: self.home.lake.put(str(folder / name), rows)
            for name, rows in output.parts.items()
        }
        parts = {name: replace(part, hash=output.hashes.get(name, part.hash)) for name, part in parts.items()}
        return Result(parts, output.facts), output.per_user


def catch_up(home: Home, is_wanted: Callable[[Node], bool], run_id: str) -> Iterator[tuple[Node, Result]]:
    """Compute what is due of the wanted nodes and their ancestors, planning again after each wave."""
    while True:
        build = Build(home)
        needed = build.ancestors(*filter(is_wanted, build.tasks))
        if not (ready := [due.node for due in build.plan() if due.ready and due.node in needed]):
            return
        yield from ((node, build.compute(node, run_id)) for node in ready)
