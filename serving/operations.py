"""The routes for those who run the service."""

from litestar import Response, get
from litestar.exceptions import NotFoundException, ServiceUnavailableException
from litestar.params import FromPath
from prometheus_client import CONTENT_TYPE_LATEST

from serving import experiments, rules
from serving.auth import needs
from serving.context import AnyRequest, worker_of
from serving.metrics import exposition
from serving.queries import refuse_parameters
from suggestry.delivery.console.provenance import Traced, look_up
from suggestry.delivery.console.stream_status import Progress, watch
from suggestry.storage.keys import Scope


@get("/health", summary="Whether the process is up")
async def get_health() -> dict[str, str]:
    return {"status": "ok"}


@get("/ready", summary="Whether a release is being served", raises=[ServiceUnavailableException])
async def get_readiness(request: AnyRequest) -> dict[str, str]:
    return {"status": "ready", "release": worker_of(request).current().live.release.id}


@get("/metrics", summary="Prometheus metrics", media_type="text/plain", **needs(Scope.READ))
async def get_metrics(request: AnyRequest) -> Response[bytes]:
    return Response(await exposition(worker_of(request)), headers={"Content-Type": CONTENT_TYPE_LATEST})


@get("/v1/streams", summary="Each continuous query's counts and error curves", **needs(Scope.READ))
async def list_streams(request: AnyRequest) -> list[Progress]:
    refuse_parameters(request)
    return await watch(worker_of(request).streams)


@get("/v1/traces/{token:str}", summary="Where a served list came from", **needs(Scope.ADMIN))
async def get_trace(request: AnyRequest, token: FromPath[str]) -> Traced:
    if not (found := await look_up(worker_of(request), token)):
        raise NotFoundException("There is no such trace, or it is older than the retention period.")
    return found


HANDLERS = [get_health, get_readiness, get_metrics, list_streams, get_trace, *rules.HANDLERS, *experiments.HANDLERS]
