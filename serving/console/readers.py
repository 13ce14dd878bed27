"""The reader picker, from which an admin opens anyone's portal."""

from bisect import bisect_left

from litestar import get

from serving.console.rendering import render
from serving.context import AnyRequest, worker_of
from serving.pages.responses import HtmlResponse
from suggestry.bundle.columns import IdColumn
from suggestry.data.tables import ANYONE

_SHOWN = 24


@get(["/console/readers", "/readers"])
async def readers(request: AnyRequest) -> HtmlResponse:
    worker, prefix = worker_of(request), request.query_params.get("q", "")
    found = _starting_with(prefix, worker.current().live.release.user_ids, _SHOWN + 1)
    profiles = {user_id: worker.profile(user_id) for user_id in found[:_SHOWN]}
    return render(request, "readers", prefix=prefix, profiles=profiles, has_more=len(found) > _SHOWN)


def _starting_with(prefix: str, sorted_ids: IdColumn, most: int) -> list[str]:
    start = bisect_left(sorted_ids, prefix.encode(), 0, len(sorted_ids))
    passed = {ANYONE, *sorted_ids.forgotten}
    nearby = map(sorted_ids.text, range(start, min(start + most + len(passed), len(sorted_ids))))
    return [user_id for user_id in nearby if user_id not in passed and user_id.startswith(prefix)][:most]


HANDLERS = [readers]
