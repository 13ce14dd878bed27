"""Bring a home up to date, by running in Dagster just what the planner asks for."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import dagster as dg

from assets.partitions import partitions_of, update_partitions
from assets.release import publish_job
from assets.verdicts import GATE, show_verdicts
from resources.history import prune_history
from resources.home import HomeResource, sharing_build
from suggestry.core.errors import SuggestryError
from suggestry.pipeline.build import Build
from suggestry.pipeline.lifecycle import begin_build, conclude
from suggestry.pipeline.progress import reporting_to
from suggestry.releases.gate import GateState, Status, gate_state
from suggestry.site.home import Home
from suggestry.storage.artifacts.nodes import PUBLISHED, VALIDATED, Node

BUILD_JOB = "build"
RUNNER_TAG = "suggestry/runner"
"""Marks the runs that a `Runner` starts. The runner's caller reports their failures, so the sensor does not."""
_UNFINISHED = [dg.DagsterRunStatus.NOT_STARTED, dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED]
_INTERRUPTED, _CHECK_FAILED = "DagsterExecutionInterruptedError", "DagsterAssetCheckFailedError"


class StoppedAtGate(dg.Failure):
    """Fails the candidate's step, when the candidate is blocked or rejected."""


@dataclass
class Runner:
    home: Home
    pipeline: dg.Definitions
    instance: dg.DagsterInstance
    report: Callable[[str], object] = lambda doing: None
    computed: list[Node] = field(default_factory=list)

    def run(self) -> GateState:
        """Compute what is out of date, check it, and stop at the gate."""
        with self.home.lock():
            self._close_killed_runs()
            build = self.compute()
            with sharing_build(build):
                self._check()
            if self._gate_state().status is Status.APPROVED:
                self.publish()
            current = conclude(build)
            prune_history(self.home, self.instance)
            return current

    def publish(self) -> None:
        self.report("Publishing")
        self._launch(publish_job)
        self._run_checks(GATE)
        self.computed.append(PUBLISHED)

    def compute(self, goal: Node = VALIDATED) -> Build:
        build = Build(self.home)
        with sharing_build(build), closing(build.waves(goal.__eq__)) as waves:
            for wave in waves:
                update_partitions(self.instance, build)
                # A run can have only one kind of partition.
                runs: dict[str | None, list[Node]] = defaultdict(list)
                for node in wave:
                    runs[partitions.name if (partitions := partitions_of(node)) else None].append(node)
                for step, nodes in runs.items():
                    self._materialize(nodes, step)
        update_partitions(self.instance, build)
        return build

    def _close_killed_runs(self) -> None:
        """Mark the runs of a killed process as failed. No other runner is alive, since this one holds the lock."""
        for run in self.instance.get_runs(dg.RunsFilter(tags={RUNNER_TAG: "true"}, statuses=_UNFINISHED)):
            self.instance.report_run_failed(run, "Its process was killed. A later run has carried on.")

    def _materialize(self, nodes: list[Node], step: str | None) -> None:
        assets = list(dict.fromkeys(node.asset for node in nodes))
        ops = {step: {"config": {"nodes": ["/".join(node) for node in nodes]}}} if step else {}
        self.report(
            f"Computing {', '.join(assets)}" + (f" ({len(nodes):,} partitions)" if step and len(nodes) > 1 else "")
        )
        job = dg.define_asset_job("compute", dg.AssetSelection.assets(*assets).without_checks())
        self._launch(job, nodes[0].partition, ops)
        self.computed += nodes

    def _check(self) -> None:
        missing = [verdict for verdict in self._gate_state().verdicts if verdict.missing]
        if not (missing or self.computed):
            return
        self.report("Running the sanity checks")
        keys = [dg.AssetCheckKey(dg.AssetKey(verdict.asset), verdict.check) for verdict in missing]
        # The gate goes last, because it sums up the others.
        if of_models := [key for key in keys if key.asset_key != GATE.asset_key]:
            self._run_checks(*of_models)
        self._run_checks(GATE, *(key for key in keys if key not in of_models))
        show_verdicts(self.instance, self._gate_state())

    def _run_checks(self, *keys: dg.AssetCheckKey) -> None:
        self._launch(dg.define_asset_job("check", dg.AssetSelection.checks(*keys)))

    def _launch(self, unresolved: Any, partition: str | None = None, ops: dict[str, Any] | None = None) -> None:
        name = unresolved.name
        job = dg.Definitions.merge(self.pipeline, dg.Definitions(jobs=[unresolved])).resolve_job_def(name)
        tags = {RUNNER_TAG: "true"} | ({"assets": _asset_names(job)} if name == "compute" else {})
        tags |= {"dagster/partition": partition} if partition else {}
        with reporting_to(self.report):
            result = job.execute_in_process(
                run_config={"ops": ops or {}, "loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
                instance=self.instance,
                tags=tags,
                raise_on_error=False,
            )
        failed = result.get_step_failure_events()
        # Dagster turns Ctrl-C into a failed step or, between steps, into a run that just ends.
        if not result.success and (not failed or any(_error_name(step) == _INTERRUPTED for step in failed)):
            raise KeyboardInterrupt
        if causes := describe_failures(failed):
            raise SuggestryError(causes)

    def _gate_state(self) -> GateState:
        with self.home.state.read() as db:
            return gate_state(db, self.home.settings)


def _asset_names(job: dg.JobDefinition) -> str:
    """A run's assets as a tag, to tell the runs apart in the UI's list."""
    names = sorted(key.to_user_string() for key in job.asset_layer.selected_asset_keys)
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


def describe_failures(events: Iterable[dg.DagsterEvent]) -> str:
    """What went wrong in these failed steps. A check that ran and did not pass is a result, not a failure."""
    causes = []
    for event in events:
        refusal, error = event.step_failure_data.user_failure_data, event.step_failure_data.error
        if _error_name(event) in (_CHECK_FAILED, StoppedAtGate.__name__):
            continue
        if refusal and refusal.description:
            causes.append(refusal.description)
        elif error:
            cause = error.cause or error
            where = cause.stack[-1].strip().partition("\n")[0] if cause.stack else ""
            causes.append(f"{event.step_key} failed with {cause.message.strip()}\n  {where}")
    return "\n".join(dict.fromkeys(causes))


def _error_name(event: dg.DagsterEvent) -> str | None:
    error = event.step_failure_data.error
    return error.cls_name if error else None


class BuildConfig(dg.Config):
    latest: bool = False
    """Take in the inbox and all new posts, even if the last build failed, is blocked or was rejected."""


def build_job(pipeline: dg.Definitions) -> dg.JobDefinition:
    """The job that does what `suggestry run` does."""

    @dg.op
    def bring_up_to_date(context: dg.OpExecutionContext, config: BuildConfig, home: HomeResource) -> None:
        with home.open() as opened, opened.lock():
            begin_build(opened, latest=config.latest)
            runner = Runner(opened, pipeline, context.instance, context.log.info)
            current = runner.run()
        (context.log.warning if current.status is Status.BLOCKED else context.log.info)(current.summary)
        context.add_output_metadata({"computed": len(runner.computed), "candidate": current.candidate})

    @dg.job(name=BUILD_JOB)
    def build() -> None:
        """Computes only what is out of date, runs the checks and stops at the gate, as `suggestry run` does."""
        bring_up_to_date()

    return build
