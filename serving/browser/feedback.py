"""What the widget reports. Each report has a signed token, so it is about something that this reader was served."""

from typing import Annotated, Literal

import msgspec
from litestar import post
from litestar.params import JSONBody

from serving.auth import needs
from serving.context import AnyRequest, gate_of, worker_of
from serving.pages.sessions import site_of
from suggestry.clients.tokens import BadTokenError, Signer, WidgetShowing
from suggestry.ingest.posts import PostedEvent, Receipt
from suggestry.keys import Scope


class Feedback(msgspec.Struct, forbid_unknown_fields=True):
    event: Literal["view", "displayed", "in_view", "click"]
    token: Annotated[str, msgspec.Meta(max_length=10_000, description="An item's `token`, or the `view_token`.")]


class FeedbackBatch(msgspec.Struct, forbid_unknown_fields=True):
    events: Annotated[list[Feedback], msgspec.Meta(max_length=100)]


@post("/feedback", summary="Record what a browser's reader saw and clicked", status_code=200, **needs(Scope.BROWSER))
async def feedback(request: AnyRequest, data: JSONBody[FeedbackBatch]) -> Receipt:
    signer = (await site_of(request).links()).signer
    events = [_event_of(each, signer) for each in data.events]
    for event in events:
        event.user_agent = request.headers.get("user-agent")
    return await worker_of(request).post_events(gate_of(request).counted(request, events))


def _event_of(reported: Feedback, signer: Signer) -> PostedEvent:
    try:
        showing = signer.read(WidgetShowing, reported.token)
    except BadTokenError as error:
        raise BadTokenError("Nothing was saved. A token has expired or is not valid.") from error
    if (reported.event == "view") != (showing.trace_token is None):
        raise BadTokenError("Nothing was saved. A `view` takes the `view_token`, and other events an item's `token`.")
    return showing.event(reported.event)


HANDLERS = [feedback]
