"""Start experiments and read their results through a worker, which knows the catalogue and who has signed in."""

import asyncio

from suggestry.analytics.experiments.definition import BadExperimentError, Experiment
from suggestry.analytics.experiments.report import ExperimentReport, report_of
from suggestry.analytics.experiments.store import StartedExperiment, start_experiment
from suggestry.core.section import unknown
from suggestry.delivery.console.rules import check_rule
from suggestry.delivery.worker import Worker
from suggestry.recommend.rules.actions import BadRuleError
from suggestry.site.settings.streams import StreamSettings


async def start(worker: Worker, experiment_id: str, experiment: Experiment, who: str) -> StartedExperiment:
    """Once this returns, every worker's next list is in the experiment."""
    await check_experiment(worker, experiment)
    return await worker.write(lambda db: start_experiment(db, experiment_id, experiment, who, worker.clock()))


async def check_experiment(worker: Worker, experiment: Experiment) -> None:
    """Raise `BadExperimentError` unless the variants fit the site."""
    worker.current()
    for name, variant in experiment.variants.items():
        for query in filter(None, map(variant.settings.get, ("stream", "rerank_by"))):
            if query not in (declared := worker.home.section("streams", StreamSettings).queries):
                raise BadExperimentError(f"The variant {name!r} names an {unknown('query', query, list(declared))}.")
        for _, rule in variant.named_rules():
            try:
                await check_rule(worker, rule)
            except BadRuleError as error:
                raise BadExperimentError(f"The variant {name!r} has a rule that cannot be used. {error}") from error


async def report(worker: Worker, started: StartedExperiment) -> ExperimentReport:
    """The experiment's result so far. It counts all of this worker's lists, and those that others have stored."""
    live = worker.current().live

    def count() -> ExperimentReport:
        worker.tracer.flush()
        return report_of(started, worker.scoreboard.result(started, live, worker.clock()))

    return await asyncio.to_thread(count)
