"""What the widget reports. Each report has a signed token, so it is about something that this reader was served."""

from math import ceil
from typing import Annotated, Literal

import msgspec
from litestar import post
from litestar.params import JSONBody
from sqlalchemy import Connection

from serving.auth import is_from_browser, needs
from serving.browser.gate import address_of
from serving.browser.limits import cost_of
from serving.browser.readers import member_behind
from serving.context import AnyRequest, gate_of, links_of, worker_of
from suggestry.core.times import DAY
from suggestry.data.kinds import CLICK, CONVERT, FINISH
from suggestry.delivery.portal.links import is_revoked_since, is_unrevoked
from suggestry.delivery.portal.tokens import BadTokenError, Member, Signer, Visitor, WidgetPass
from suggestry.delivery.worker import Worker
from suggestry.ingest.posts.writing import Batch, Receipt
from suggestry.recommend.live.rates import HALF_LIFE
from suggestry.storage.eventlog.entries import Event
from suggestry.storage.keys import Scope
from suggestry.storage.quotas import Applicant, admit

_BAD_TOKEN = "Nothing was saved. A token has expired, has been revoked or is not valid."
_WRONG_TOKEN = (
    "Nothing was saved. A `view` or a `finish` takes the `view_token`, a `convert` the `convert_token`, "
    "and other events an item's `token`."
)
_ABOUT_THE_PAGE = ("view", FINISH, CONVERT)
_IMPRESSIONS_A_CLICK = 3


class Feedback(msgspec.Struct, forbid_unknown_fields=True):
    event: Literal["view", "finish", "convert", "displayed", "in_view", "click"]
    token: Annotated[
        str, msgspec.Meta(max_length=10_000, description="An item's `token`, the `view_token` or the `convert_token`.")
    ]


class FeedbackBatch(msgspec.Struct, forbid_unknown_fields=True):
    events: Annotated[list[Feedback], msgspec.Meta(max_length=100)]


@post("/feedback", summary="Record what a browser's reader saw and clicked", status_code=200, **needs(Scope.BROWSER))
async def post_feedback(request: AnyRequest, data: JSONBody[FeedbackBatch]) -> Receipt:
    worker, gate = worker_of(request), gate_of(request)
    if is_from_browser(request):
        gate.charge(request, max(cost_of(len(data.events)) - 1, 0))
    signer = (await links_of(request)).signer
    passes = [_pass_of(each, signer) for each in data.events]
    await _refuse_revoked(worker, passes)
    rows = [claim.event(each.event) for claim, each in zip(passes, data.events, strict=True)]
    for row in rows:
        row.user_agent = request.headers.get("user-agent")
    batch, address, places = Batch.of(rows, {}, worker.clock()), address_of(request), gate.settings.visitors_per_address

    def write(db: Connection) -> Receipt:
        _mark_over_quota(db, batch, address, places)
        return batch.write(db)

    return await worker.write(write)


def _pass_of(reported: Feedback, signer: Signer) -> WidgetPass:
    """What the report's token says, with a visitor's id in place of their handle."""
    try:
        claim = signer.read(WidgetPass, reported.token)
    except BadTokenError as error:
        raise BadTokenError(_BAD_TOKEN) from error
    is_for_page = claim.trace_token is None
    if (reported.event in _ABOUT_THE_PAGE) != is_for_page or not (claim.item_id or reported.event == CONVERT):
        raise BadTokenError(_WRONG_TOKEN)
    return msgspec.structs.replace(claim, user_id=Visitor(claim.user_id).id(signer)) if claim.is_visitor else claim


async def _refuse_revoked(worker: Worker, passes: list[WidgetPass]) -> None:
    """What a joined visitor reports is the member's, so revoking a member's tokens ends the visitor's earlier ones."""
    members = {Member(each.user_id, each.revocations) for each in passes if not each.is_visitor}
    joined = {
        (member, each.issued) for each in passes if each.is_visitor and (member := member_behind(worker, each.user_id))
    }

    def all_hold(db: Connection) -> bool:
        is_revoked = any(is_revoked_since(db, *each) for each in joined)
        return not is_revoked and all(is_unrevoked(db, each) for each in members)

    if (members or joined) and not await worker.read(all_hold):
        raise BadTokenError(_BAD_TOKEN)


def _mark_over_quota(db: Connection, batch: Batch, address: str, places: int) -> None:
    """Mark visitors' events about an item, once the address has used up its quota for that item.

    A quota renews only when the item's rates have forgotten half of what it let in, so patience gains little.
    """
    midnight = (batch.now // DAY + 1) * DAY  # An exact expiry would tie an address's row to an event in the log.
    expires = midnight + DAY  # A click or a finish may come just after midnight, and must share its earlier verdict.

    def mark(events: list[Event], applicants: list[Applicant], places: int) -> None:
        is_admitted = admit(db, address, applicants, places=places, expires=expires, renews=midnight + HALF_LIFE)
        for event, applicant in zip(events, applicants, strict=True):
            event.over_quota = None if is_admitted[applicant] else True

    limited = [event for event in batch.events if event.visitor_id and event.event != CONVERT]
    mark(limited, list(map(_applicant, limited)), places)
    # A click moves a rate far more than an impression does, so clicks have a smaller quota of their own. The price is
    # that when two real readers at one address click the same item, the second counts as having passed it over.
    if clicks := [event for event in limited if event.event == CLICK and not event.over_quota]:
        applicants = [Applicant(f"clicks {each.item_id}", each.user_id) for each in clicks]
        mark(clicks, applicants, ceil(places / _IMPRESSIONS_A_CLICK))


def _applicant(event: Event) -> Applicant:
    """A visitor takes one place for all their impressions of an item and its click, and one for a view and its finish.

    These are separate quotas, or the many who pass an item over would crowd out those who read it.
    """
    return Applicant(f"{'impressions' if event.trace_token else 'readers'} {event.item_id}", event.user_id)


HANDLERS = [post_feedback]
