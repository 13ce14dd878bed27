"""The routes for experiments. A 2xx means that the change is on disk, and in every worker's next list."""

import msgspec
from litestar import delete, get, post, put
from litestar.params import FromPath, FromQuery, JSONBody

from serving.auth import caller, needs
from serving.context import AnyRequest, worker_of
from serving.protocol import decode_id
from suggestry.analytics.experiments import store
from suggestry.analytics.experiments.definition import Experiment
from suggestry.analytics.experiments.report import ExperimentReport, ExperimentSummary
from suggestry.delivery.console.experiments import report, start
from suggestry.storage.keys import Scope

_EXPERIMENT = "/v1/experiments/{experiment_id:str}"
_ADMIN, _UNDO = needs(Scope.ADMIN), needs(Scope.ADMIN, "variant")


class AdoptedVariant(msgspec.Struct, forbid_unknown_fields=True):
    variant: str


@get("/v1/experiments", summary="Every experiment, with those that are running first", **_ADMIN)
async def list_experiments(request: AnyRequest) -> dict[str, list[ExperimentSummary]]:
    return {"experiments": list(map(ExperimentSummary.of, await worker_of(request).read(store.list_experiments)))}


@get(_EXPERIMENT, summary="An experiment, and its result so far", **_ADMIN)
async def get_experiment(request: AnyRequest, experiment_id: FromPath[str]) -> ExperimentReport:
    worker = worker_of(request)
    return await report(worker, await worker.read(lambda db: store.get_experiment(db, decode_id(experiment_id))))


@put(_EXPERIMENT, summary="Start an experiment", **_ADMIN)
async def start_experiment(
    request: AnyRequest, experiment_id: FromPath[str], data: JSONBody[Experiment]
) -> ExperimentReport:
    worker = worker_of(request)
    return await report(worker, await start(worker, decode_id(experiment_id), data, await caller(request)))


@post(f"{_EXPERIMENT}/stop", summary="Stop an experiment, and keep its result", status_code=200, **_ADMIN)
async def stop_experiment(request: AnyRequest, experiment_id: FromPath[str]) -> ExperimentSummary:
    worker, who = worker_of(request), await caller(request)
    stopped = await worker.write(lambda db: store.stop_experiment(db, decode_id(experiment_id), who, worker.clock()))
    return ExperimentSummary.of(stopped)


@post(f"{_EXPERIMENT}/adopt", summary="End an experiment, and give one variant to everyone", status_code=200, **_ADMIN)
async def adopt_variant(
    request: AnyRequest, experiment_id: FromPath[str], data: JSONBody[AdoptedVariant]
) -> ExperimentSummary:
    worker, who, named = worker_of(request), await caller(request), decode_id(experiment_id)
    adopted = await worker.write(lambda db: store.adopt_variant(db, named, data.variant, who, worker.clock()))
    return ExperimentSummary.of(adopted)


@post(f"{_EXPERIMENT}/undo", summary="Undo the adoption of an experiment's variant", status_code=200, **_UNDO)
async def undo_adoption(
    request: AnyRequest, experiment_id: FromPath[str], variant: FromQuery[str | None] = None
) -> ExperimentSummary:
    """With `variant`, it is refused if another is adopted by now, so a retry is safe."""
    worker, who, named = worker_of(request), await caller(request), decode_id(experiment_id)
    undone = await worker.write(lambda db: store.undo_adoption(db, named, variant, who, worker.clock()))
    return ExperimentSummary.of(undone)


@delete(_EXPERIMENT, summary="Delete an experiment and its result", **_ADMIN)
async def delete_experiment(request: AnyRequest, experiment_id: FromPath[str]) -> None:
    worker, who = worker_of(request), await caller(request)
    await worker.write(lambda db: store.delete_experiment(db, decode_id(experiment_id), who, worker.clock()))


HANDLERS = [
    list_experiments,
    get_experiment,
    start_experiment,
    stop_experiment,
    adopt_variant,
    undo_adoption,
    delete_experiment,
]
