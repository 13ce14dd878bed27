"""All of a page's lists in one request, with no item twice, for a back end or a browser."""

from collections.abc import Callable
from functools import partial
from itertools import zip_longest
from typing import Annotated, Any, Literal

import msgspec
from litestar import post
from litestar.exceptions import PermissionDeniedException, ValidationException
from litestar.openapi import ResponseSpec
from litestar.params import JSONBody
from litestar.response.base import ASGIResponse

from serving.auth import needs
from serving.browser.exposure import BrowserBatch, Exposure
from serving.browser.gate import address_of
from serving.browser.limits import cost_of
from serving.browser.readers import identify
from serving.context import AnyRequest, gate_of, links_of, worker_of
from serving.metrics import count_list
from serving.pages.sessions import device_of
from serving.protocol import JsonReply
from serving.queries import MAX_EXCLUDED, Name
from suggestry.bundle.cards import Card
from suggestry.core.errors import StorageError
from suggestry.core.times import DAY
from suggestry.delivery.lists import serve
from suggestry.delivery.worker import Worker
from suggestry.recommend import routes
from suggestry.recommend.activity.windows import Window
from suggestry.recommend.live.catalogue import UnknownItemError
from suggestry.recommend.live.eligibility import Filters
from suggestry.recommend.query import MAX_LIMIT, Query
from suggestry.recommend.responses import ListOf, ServedList
from suggestry.recommend.rules.rulebook import rulebook_of
from suggestry.storage.eventlog.traces import Trace
from suggestry.storage.keys import Scope
from suggestry.storage.quotas import Applicant, admit, known_verdicts

MAX_LISTS = 12
_ROUTES = {"related": routes.RELATED, "popular": routes.POPULAR, "trending": routes.TRENDING, "latest": routes.LATEST}
_COLUMN_OF_FILTER = {"category": "categories", "language": "language", "max_age_days": "published"}

Names = Annotated[list[Name], msgspec.Meta(max_length=50)]
LongText = Annotated[str, msgspec.Meta(max_length=10_000)]


class ListRequest(msgspec.Struct, forbid_unknown_fields=True):
    name: Literal["for-you", "read-next", "related", "popular", "trending", "latest"] = msgspec.field(name="list")
    limit: Annotated[int, msgspec.Meta(ge=1, le=MAX_LIMIT)] = 10
    client: Name | None = None
    category: Names = []
    language: Names = []
    max_age_days: Annotated[float, msgspec.Meta(gt=0, le=1e6)] | None = None
    where: Annotated[str, msgspec.Meta(description="A condition, as in a rule. Not for a browser's key.")] | None = None
    window: Annotated[Window, msgspec.Meta(description="For `popular`: count only this last period.")] | None = None

    def __post_init__(self) -> None:
        if self.window and self.name != "popular":
            raise ValueError("Only the list `popular` takes a `window`")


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


_ANSWER: Any = Batch | BrowserBatch


@post(
    "/lists",
    summary="All of a page's lists, with no item twice",
    status_code=200,
    media_type="application/json",
    responses={200: ResponseSpec(_ANSWER, generate_examples=False, description="The lists, in order.")},
    **needs(Scope.BROWSER),
)
async def get_lists(request: AnyRequest, data: JSONBody[BatchRequest]) -> ASGIResponse:
    """A back end's key gets whole lists. A browser's gets the public columns, and tokens for `POST /v1/feedback`."""
    found = await (_for_browser if request.state.is_browser else _for_back_end)(request, data)
    return JsonReply(found)


async def _for_back_end(request: AnyRequest, data: BatchRequest) -> dict[str, list[ServedList]]:
    if data.consent or data.visitor_token or data.member_token:
        raise ValidationException("Consent and tokens go with a browser's key. A back end sends `user_id`.")
    worker = worker_of(request)
    return {"lists": await _serve_each(worker, data, worker.tracer.record)}


async def _for_browser(request: AnyRequest, data: BatchRequest) -> BrowserBatch:
    worker, gate = worker_of(request), gate_of(request)
    gate.charge(request, max(sum(cost_of(wanted.limit) for wanted in data.lists) - 1, 0))
    _refuse_what_is_private(data, gate.settings.columns)
    is_followed = data.consent and request.headers.get("sec-gpc") != "1"
    reader = await identify(request, data.visitor_token, data.member_token) if is_followed else None
    data.user_id, data.device = reader.id if reader else None, device_of(request)
    data.item_id = await _public_id(worker, data.item_id) if data.item_id else None
    # A list that can get no feedback is not traced, or it would lower every click rate.
    traces: list[Trace] = []
    # A site that has no URLs, or gives a browser none, makes its own links from ids.
    linkable = "url" in gate.settings.columns and bool(worker.current().live.catalogue.linkable.any())
    served = await _serve_each(worker, data, traces.append if reader else None, linkable=linkable)
    for place, trace in enumerate(traces):
        if trace.client and not gate.client_names.admits(address_of(request), trace.client):
            trace = traces[place] = trace._replace(client=data.lists[place].name)
        if reader and reader.visitor and trace.experiment and not await _enrol(request, reader.id, trace.experiment):
            trace = trace._replace(experiment=None)
        worker.tracer.record(trace)
    exposure = Exposure(gate.settings.columns, (await links_of(request)).signer, reader, data.device)
    return exposure.of_page([exposure.of_list(*each) for each in zip_longest(served, traces)], data.item_id)


async def _enrol(request: AnyRequest, visitor_id: str, experiment: int) -> bool:
    """Whether a visitor counts toward an experiment, as only the first few from an address do.

    It is settled with their first list, and before they see it. So nobody can choose which variant to add readers to.
    """
    worker, applicant = worker_of(request), Applicant(f"experiment {experiment}", visitor_id)
    places, days = (
        gate_of(request).settings.visitors_per_address,
        worker.current().live.release.settings.traces.retention_days,
    )
    apply = partial(
        admit, address=address_of(request), applicants=[applicant], places=places, expires=worker.clock() + days * DAY
    )
    try:
        verdicts = await worker.read(lambda db: known_verdicts(db, [applicant])) or await worker.write(apply)
    except StorageError:  # Lists are served even while the database is away.
        return False
    return verdicts[applicant]


def _refuse_what_is_private(data: BatchRequest, columns: tuple[str, ...]) -> None:
    """A filter gives away the column that it reads, one guess at a time."""
    if data.user_id is not None:
        raise PermissionDeniedException("A browser's key cannot name a user. Send a `member_token`.")
    if any(wanted.where for wanted in data.lists):
        raise PermissionDeniedException("A browser's key cannot use `where`. Give the list's client a rule.")
    for name, column in _COLUMN_OF_FILTER.items():
        if column not in columns and any(getattr(wanted, name) for wanted in data.lists):
            raise PermissionDeniedException(f"`{name}` needs {column!r} among the `columns` of [browser].")


async def _public_id(worker: Worker, page: str) -> str | None:
    """The id of a page's item. An item that is embargoed, or that the rules keep from everyone, is unknown."""
    live, now = worker.current().live, worker.clock()
    policy = await (await rulebook_of(live, worker.transactions)).common_policy(now)
    try:
        item = live.catalogue.visible(page)
    except UnknownItemError:
        return None
    facts = live.catalogue.facts
    is_embargoed = (facts.published[[item, facts.work[item]]] > now).any()
    return None if is_embargoed or (policy and not policy.allowed[item]) else live.catalogue.id_and_card(item)[0]


async def _serve_each(
    worker: Worker, data: BatchRequest, record: Callable[[Trace], None] | None, *, linkable: bool = False
) -> list[ServedList]:
    """Without `record`, the lists are not traced. With `linkable`, they have only items with a title and a URL."""
    on_screen = [data.item_id] if data.item_id else []
    personal = routes.RECOMMENDATIONS if data.user_id else routes.VISIT
    taken, served = [*data.exclude, *on_screen], []
    for wanted in data.lists:
        is_under_article = wanted.name in ("read-next", "related")
        follows_page = is_under_article or (wanted.name == "for-you" and not data.user_id)
        query = Query(
            limit=wanted.limit,
            client=wanted.client,
            device=data.device,
            user_id=data.user_id,
            exclude=tuple(taken),
            filters=Filters(tuple(wanted.category), tuple(wanted.language), wanted.max_age_days, linkable=linkable),
            window=wanted.window,
            where=wanted.where or None,
            item_ids=on_screen if follows_page else (),
            is_under_article=is_under_article,
            traced=record is not None,
        )
        served.append(found := await serve(worker, _ROUTES.get(wanted.name, personal), query, count_list, record))
        taken += [msgspec.json.decode(each.resource)["id"] for each in found.recommendations]
    return served


HANDLERS = [get_lists]
