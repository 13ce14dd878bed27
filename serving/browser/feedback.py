"""What the widget reports. Each report has a signed token, so it is about something that this reader was served."""

from typing import Annotated, Literal

import msgspec
from litestar import post
from litestar.params import JSONBody

from serving.auth import needs
from serving.context import AnyRequest, gate_of, worker_of
from serving.pages.sessions import site_of
from suggestry.delivery.portal.links import is_unrevoked
from suggestry.delivery.portal.tokens import BadTokenError, Member, Signer, WidgetShowing
from suggestry.delivery.worker import Worker
from suggestry.ingest.posts.writing import Receipt
from suggestry.storage.keys import Scope

_BAD_TOKEN = "Nothing was saved. A token has expired, has been revoked or is not valid."


class Feedback(msgspec.Struct, forbid_unknown_fields=True):
    event: Literal["view", "displayed", "in_view", "click"]
    token: Annotated[str, msgspec.Meta(max_length=10_000, description="An item's `token`, or the `view_token`.")]


class FeedbackBatch(msgspec.Struct, forbid_unknown_fields=True):
    events: Annotated[list[Feedback], msgspec.Meta(max_length=100)]


@post("/feedback", summary="Record what a browser's reader saw and clicked", status_code=200, **needs(Scope.BROWSER))
async def feedback(request: AnyRequest, data: JSONBody[FeedbackBatch]) -> Receipt:
    signer = (await site_of(request).links()).signer
    showings = [_showing_of(each, signer) for each in data.events]
    await _refuse_revoked(worker_of(request), showings)
    reports = [(showing, showing.event(each.event)) for showing, each in zip(showings, data.events, strict=True)]
    for _, event in reports:
        event.user_agent = request.headers.get("user-agent")
    return await worker_of(request).post_events(gate_of(request).counted(request, reports))


def _showing_of(reported: Feedback, signer: Signer) -> WidgetShowing:
    try:
        showing = signer.read(WidgetShowing, reported.token)
    except BadTokenError as error:
        raise BadTokenError(_BAD_TOKEN) from error
    if (reported.event == "view") != (showing.trace_token is None):
        raise BadTokenError("Nothing was saved. A `view` takes the `view_token`, and other events an item's `token`.")
    return showing


async def _refuse_revoked(worker: Worker, showings: list[WidgetShowing]) -> None:
    """What a joined visitor reports is the member's, so the member's revocation ends those tokens too."""
    sign_ins, now, members = worker.current().live.sign_ins, round(worker.clock() * 1e6), set[Member]()
    for each in showings:
        if not each.is_visitor:
            members.add(Member(each.user_id, each.revocations))
        elif (user_id := sign_ins.reader_of(each.user_id, now)) != each.user_id:
            members.add(Member(user_id))
    if members and not await worker.read(lambda db: all(is_unrevoked(db, each) for each in members)):
        raise BadTokenError(_BAD_TOKEN)


HANDLERS = [feedback]
