"""The sensor that polls for work, and the sensor and job that a connector gets from it."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, is_dataclass

import dagster as dg

from resources.home import HomeResource
from suggestry.core.hashing import hash_value
from suggestry.ingest.connectors import Connector
from suggestry.site.home import Home


def polling_sensor(
    home: Home,
    name: str,
    description: str,
    pending: Callable[[Home], Sequence[object]],
    *,
    job_name: str,
    seconds: int,
    idle: str,
    run_config: dg.RunConfig | None = None,
    retry: bool = False,
) -> dg.SensorDefinition:
    """A sensor that starts a run when work is pending: once for the same work or, with `retry`, until it is done.

    It takes no resource, because Dagster would then open its databases at every tick, which costs more than a poll.
    """

    @dg.sensor(
        name=name,
        description=description,
        job_name=job_name,
        minimum_interval_seconds=seconds,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def poll(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        with HomeResource(path=str(home.path)).open() as opened:
            if opened.is_locked():
                return dg.SkipReason("An import or a build is under way.")
            work = pending(opened)
        if not retry:  # Not by a run key, which would also refuse the same work when it is pending another time.
            asked_before = context.cursor
            context.update_cursor(hash_value(work))
            if work and context.cursor == asked_before:
                return dg.SkipReason(
                    f"A run was started for this. If it failed, fix the cause or launch the {job_name} job."
                )
        return dg.RunRequest(run_config=run_config) if work else dg.SkipReason(idle)

    return poll


def connector_definitions(home: Home, connector: Connector, seconds: int) -> dg.Definitions:
    """The job `take_<name>`, and the sensor `import_<name>` that starts it."""
    name = connector.name

    @dg.op(name=f"take_from_{name}")
    def take(context: dg.OpExecutionContext, home: HomeResource) -> None:
        with home.open() as opened:
            taken = connector.take(opened)
        counts = asdict(taken) if is_dataclass(taken) and not isinstance(taken, type) else {}
        if refusals := counts.pop("refusals", None):
            raise dg.Failure("\n".join(refusals), counts)
        context.add_output_metadata(counts)

    @dg.job(name=f"take_{name}", description=f"Imports what is new from {name}.")
    def job() -> None:
        take()

    sensor = polling_sensor(
        home,
        f"import_{name}",
        f"Imports what is new from {name}.",
        connector.pending,
        job_name=job.name,
        seconds=seconds,
        idle="There is nothing new.",
        retry=True,
    )
    return dg.Definitions(jobs=[job], sensors=[sensor])
