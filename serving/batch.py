"""All of a page's lists in one request, with no item twice, for a back end or a browser."""

from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any, Literal

import msgspec
from litestar import post
from litestar.exceptions import PermissionDeniedException, ValidationException
from litestar.openapi import ResponseSpec
from litestar.params import JSONBody
from litestar.response.base import ASGIResponse

from serving.auth import needs
from serving.browser.exposure import BrowserList, Exposure
from serving.browser.readers import identify
from serving.context import AnyRequest, gate_of, worker_of
from serving.metrics import count_list
from serving.pages.sessions import device_of, site_of
from serving.queries import MAX_EXCLUDED, Name
from serving.replies import JsonReply
from suggestry.bundle.cards import Card
from suggestry.delivery.lists import serve
from suggestry.delivery.worker import Worker
from suggestry.recommend import routes
from suggestry.recommend.live.catalogue import UnknownItemError
from suggestry.recommend.live.eligibility import Filters
from suggestry.recommend.query import MAX_LIMIT, Query
from suggestry.recommend.responses import ListOf, ServedList
from suggestry.storage.eventlog.traces import Trace, token_of
from suggestry.storage.keys import Scope

MAX_LISTS = 12
_CHARTS = {"popular": routes.POPULAR, "trending": routes.TRENDING, "latest": routes.LATEST}
_COLUMN_OF_FILTER = {"category": "categories", "language": "language", "max_age_days": "published"}

Names = Annotated[list[Name], msgspec.Meta(max_length=50)]
LongText = Annotated[str, msgspec.Meta(max_length=10_000)]


class ListRequest(msgspec.Struct, forbid_unknown_fields=True):
    name: Literal["for-you", "read-next", "popular", "trending", "latest"] = msgspec.field(name="list")
    limit: Annotated[int, msgspec.Meta(ge=1, le=MAX_LIMIT)] = 10
    client: Name | None = None
    category: Names = []
    language: Names = []
    max_age_days: Annotated[float, msgspec.Meta(gt=0, le=1e6)] | None = None
    where: Annotated[str, msgspec.Meta(description="A condition, as in a rule. Not for a browser's key.")] | None = None

    @property
    def filters(self) -> Filters:
        return Filters(tuple(self.category), tuple(self.language), self.max_age_days)


class BatchRequest(msgspec.Struct, forbid_unknown_fields=True):
    lists: Annotated[list[ListRequest], msgspec.Meta(max_length=MAX_LISTS, description="Earlier ones choose first.")]
    item_id: Annotated[LongText, msgspec.Meta(description="The id or URL of the page's own item.")] | None = None
    exclude: Annotated[list[LongText], msgspec.Meta(max_length=MAX_EXCLUDED)] = []
    user_id: Annotated[str, msgspec.Meta(max_length=1000, description="Not for a browser's key.")] | None = None
    device: Name | None = None
    consent: Annotated[bool, msgspec.Meta(description="Whether a browser's reader agrees to be followed.")] = False
    visitor_token: LongText | None = None
    member_token: LongText | None = None


class Batch(msgspec.Struct):
    lists: list[ListOf[Card]]


class BrowserBatch(msgspec.Struct):
    lists: list[BrowserList]
    visitor_token: str | None
    view_token: str | None
    """With which to report the page's view, if it is an item's."""


_ANSWER: Any = Batch | BrowserBatch


@post(
    "/lists",
    summary="All of a page's lists, with no item twice",
    status_code=200,
    media_type="application/json",
    responses={200: ResponseSpec(_ANSWER, generate_examples=False, description="The lists, in order.")},
    **needs(Scope.BROWSER),
)
async def lists(request: AnyRequest, data: JSONBody[BatchRequest]) -> ASGIResponse:
    """A back end's key gets whole lists. A browser's gets the public columns, and tokens for `POST /v1/feedback`."""
    found = await (_for_browser if request.state.is_browser else _for_back_end)(request, data)
    return JsonReply(found)


async def _for_back_end(request: AnyRequest, data: BatchRequest) -> dict[str, list[ServedList]]:
    if data.consent or data.visitor_token or data.member_token:
        raise ValidationException("Consent and tokens go with a browser's key. A back end sends `user_id`.")
    return {"lists": await _serve_each(worker_of(request), data, traced=True)}


async def _for_browser(request: AnyRequest, data: BatchRequest) -> BrowserBatch:
    worker, gate = worker_of(request), gate_of(request)
    gate.charge(request, len(data.lists[1:]))
    _refuse_what_is_private(data, gate.settings.columns)
    is_followed = data.consent and request.headers.get("sec-gpc") != "1"
    reader = await identify(request, data.visitor_token, data.member_token) if is_followed else None
    data.user_id, data.device, data.item_id = reader.id if reader else None, device_of(request), _known(worker, data)
    # A list that can get no feedback is not traced, or it would lower every click rate.
    may_count = gate.may_count(request, reader.id) if reader and reader.visitor_token else None
    in_experiments = set[str]()

    def record(trace: Trace) -> None:
        worker.tracer.record(trace)
        if trace.experiment is not None:
            in_experiments.add(token_of(trace.id))

    served = await _serve_each(worker, data, traced=is_followed, may_count=may_count, record=record)
    signer = (await site_of(request).links()).signer
    exposure = Exposure(gate.settings.columns, signer, reader, data.device, in_experiments)
    return BrowserBatch(
        [exposure.of_list(each, wanted.client) for each, wanted in zip(served, data.lists, strict=True)],
        reader.visitor_token if reader else None,
        exposure.token(data.item_id) if data.item_id else None,
    )


def _refuse_what_is_private(data: BatchRequest, columns: tuple[str, ...]) -> None:
    """A filter gives away the column that it reads, one guess at a time."""
    if data.user_id is not None:
        raise PermissionDeniedException("A browser's key cannot name a user. Send a `member_token`.")
    if any(wanted.where for wanted in data.lists):
        raise PermissionDeniedException("A browser's key cannot use `where`. Give the list's client a rule.")
    for name, column in _COLUMN_OF_FILTER.items():
        if column not in columns and any(getattr(wanted, name) for wanted in data.lists):
            raise PermissionDeniedException(f"`{name}` needs {column!r} among the `columns` of [browser].")


def _known(worker: Worker, data: BatchRequest) -> str | None:
    """The id of the page's item, if the catalogue has it. So a browser cannot make items up."""
    with suppress(UnknownItemError):
        return worker.item(data.item_id).id if data.item_id else None
    return None


async def _serve_each(
    worker: Worker,
    data: BatchRequest,
    *,
    traced: bool,
    may_count: Callable[[int], bool] | None = None,
    record: Callable[[Trace], None] | None = None,
) -> list[ServedList]:
    on_screen = [data.item_id] if data.item_id else []
    personal = routes.RECOMMENDATIONS if data.user_id else routes.VISIT
    taken, served = [*data.exclude, *on_screen], []
    for wanted in data.lists:
        follows_page = wanted.name == "read-next" or (wanted.name == "for-you" and not data.user_id)
        query = Query(
            limit=wanted.limit,
            client=wanted.client,
            device=data.device,
            user_id=data.user_id,
            exclude=tuple(taken),
            filters=wanted.filters,
            where=wanted.where or None,
            item_ids=on_screen if follows_page else (),
            traced=traced,
            may_count=may_count,
        )
        served.append(found := await serve(worker, _CHARTS.get(wanted.name, personal), query, count_list, record))
        taken += [msgspec.json.decode(each.resource)["id"] for each in found.recommendations]
    return served


HANDLERS = [lists]
