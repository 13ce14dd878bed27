"""All of a page's lists in one request, with no item twice, for a back end or a browser."""

from functools import partial
from typing import Annotated, Any, Literal

import msgspec
from litestar import post
from litestar.exceptions import PermissionDeniedException, ValidationException
from litestar.openapi import ResponseSpec
from litestar.params import JSONBody
from litestar.response.base import ASGIResponse

from serving.auth import is_from_browser, needs
from serving.browser.exposure import BrowserBatch, Exposure
from serving.browser.gate import address_of
from serving.browser.limits import cost_of
from serving.browser.readers import BrowserReader, identify
from serving.context import AnyRequest, gate_of, links_of, worker_of
from serving.metrics import count_list
from serving.pages.sessions import device_of
from serving.protocol import JsonReply
from serving.queries import MAX_EXCLUDED, Name
from suggestry.bundle.cards import Card
from suggestry.core.errors import StorageError
from suggestry.core.times import DAY
from suggestry.delivery.lists import Answer, answer, traced
from suggestry.delivery.shared_pages import shared_page
from suggestry.delivery.switching import Serving
from suggestry.delivery.worker import Worker
from suggestry.recommend import routes
from suggestry.recommend.activity.windows import Window
from suggestry.recommend.live.catalogue import UnknownItemError
from suggestry.recommend.live.eligibility import Filters
from suggestry.recommend.live.state import LiveState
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
    found = await (_for_browser if is_from_browser(request) else _for_back_end)(request, data)
    return JsonReply(found)


async def _for_back_end(request: AnyRequest, data: BatchRequest) -> dict[str, list[ServedList]]:
    if data.consent or data.visitor_token or data.member_token:
        raise ValidationException("Consent and tokens go with a browser's key. A back end sends `user_id`.")
    worker = worker_of(request)
    answers = await _answers(worker, await worker.current_together(None), data, linkable=False)
    return {"lists": [traced(worker, found, count_list) for found in answers]}


async def _for_browser(request: AnyRequest, data: BatchRequest) -> BrowserBatch:
    worker, gate = worker_of(request), gate_of(request)
    gate.charge(request, max(sum(cost_of(wanted.limit) for wanted in data.lists) - 1, 0))
    _refuse_what_is_private(data, gate.settings.columns)
    is_followed = data.consent and request.headers.get("sec-gpc") != "1"
    reader = await identify(request, data.visitor_token, data.member_token) if is_followed else None
    data.user_id, data.device = (reader.id, device_of(request)) if reader else (None, None)
    serving = await worker.current_together(None)
    data.item_id = await _public_id(worker, serving.live, data.item_id) if data.item_id else None
    # A site that has no URLs, or gives a browser none, makes its own links from ids.
    linkable = "url" in gate.settings.columns and serving.live.catalogue.has_links
    answers = await _answers(worker, serving, data, linkable=linkable)
    exposure = Exposure(gate.settings.columns, (await links_of(request)).signer, reader, data.device)
    # A list that can get no feedback is not traced, or it would lower every click rate.
    lists = [
        exposure.of_list(found, await _record(request, reader, wanted, found) if reader else None)
        for wanted, found in zip(data.lists, answers, strict=True)
    ]
    return exposure.of_page(lists, data.item_id)


async def _record(request: AnyRequest, reader: BrowserReader, wanted: ListRequest, found: Answer) -> Trace:
    """Trace a browser's list, within its address's limits on clients' names and on visitors in an experiment."""
    worker = worker_of(request)
    trace = found.trace(worker.tracer.new_id(worker.clock()))
    if trace.client and not gate_of(request).client_names.admits(address_of(request), trace.client):
        trace = trace._replace(client=wanted.name)
    if reader.visitor and trace.experiment and not await _enrol(request, reader.id, trace.experiment):
        trace = trace._replace(experiment=None)
    count_list(found.page)
    worker.tracer.record(trace)
    return trace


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


async def _public_id(worker: Worker, live: LiveState, page: str) -> str | None:
    """The id of a page's item. An item that is embargoed, or that the rules keep from everyone, is unknown."""
    now = worker.clock()
    policy = await (await rulebook_of(live, worker.transactions)).common_policy(now)
    try:
        item = live.catalogue.visible(page)
    except UnknownItemError:
        return None
    facts = live.catalogue.facts
    is_embargoed = facts.published.item(item) > now or facts.published.item(facts.work.item(item)) > now
    return None if is_embargoed or (policy and not policy.allowed[item]) else live.catalogue.id_and_card(item)[0]


async def _answers(worker: Worker, serving: Serving, data: BatchRequest, *, linkable: bool) -> list[Answer]:
    """With `linkable`, the lists have only items with a title and a URL."""
    make = partial(_answer_each, worker, serving, data, linkable=linkable)
    if data.user_id:
        return await make()
    asked = msgspec.msgpack.encode((data.lists, data.item_id, data.exclude, data.user_id, data.device, linkable))
    return await shared_page(worker, serving, asked, make)


async def _answer_each(worker: Worker, serving: Serving, data: BatchRequest, *, linkable: bool) -> list[Answer]:
    on_screen = [data.item_id] if data.item_id else []
    personal = routes.RECOMMENDATIONS if data.user_id else routes.VISIT
    taken, answers = [*data.exclude, *on_screen], []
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
        )
        answers.append(found := await answer(worker, serving, _ROUTES.get(wanted.name, personal), query))
        taken += [entry.id for entry in found.page.entries]
    return answers


HANDLERS = [get_lists]
