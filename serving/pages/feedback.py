"""What readers do with their lists. Each report names a signed `Showing`, so it is about something that was served."""

from typing import Annotated, Literal

import msgspec
from litestar import get, post
from litestar.params import FromPath, JSONBody

from serving.context import AnyRequest, links_of, worker_of
from serving.pages.responses import HtmlResponse, page, redirect
from serving.pages.sessions import claim_of, device_of, session_if_any, session_of_post
from suggestry.data.kinds import OPINIONS
from suggestry.delivery.portal.links import is_unrevoked
from suggestry.delivery.portal.suggestions import Article
from suggestry.delivery.portal.tokens import BadTokenError, ExpiredTokenError, Showing
from suggestry.site.settings.mail import CLIENT


class Report(msgspec.Struct):
    event: Literal["received", "more", "displayed", "in_view", "save", "remove", "dismiss", "undismiss", "share"]
    showing: str


class Reports(msgspec.Struct):
    csrf_token: str
    reports: Annotated[list[Report], msgspec.Meta(max_length=100)]


@post("/portal/events", status_code=204)
async def report(request: AnyRequest, data: JSONBody[Reports]) -> None:
    session = await session_of_post(request, data.csrf_token)
    signer = (await links_of(request)).signer
    reported = [(signer.read(Showing, each.showing), each.event) for each in data.reports]
    for showing, _ in reported:
        session.actor(showing.user_id)
    events = [showing.event(kind) for showing, kind in reported if showing.trace_token or kind in OPINIONS]
    await worker_of(request).post_events(events)


@get("/read/{token:str}")
async def read(request: AnyRequest, token: FromPath[str]) -> HtmlResponse:
    """A tracked link. It names an item and never a URL, so it leads only where the catalogue says.

    Mail scanners and link previews fetch it too. So it is a click by itself only when the reader follows it from
    their own page. Anyone else gets a page whose script reports the click and goes on to the item.
    """
    showing, session = await _followed(request, token), await session_if_any(request)
    article = Article.of(worker_of(request).item(showing.item_id or ""))
    is_own = session and session.holder.user_id == showing.user_id
    if is_own and showing.client != CLIENT and "sec-purpose" not in request.headers:
        await _record_click(request, showing)
        if article.url:
            return redirect(article.url)
    return page("article", article=article)


@post("/read/{token:str}", status_code=204)
async def click(request: AnyRequest, token: FromPath[str]) -> None:
    showing, session = await _followed(request, token), await session_if_any(request)
    if not (session and session.holder.is_admin):
        await _record_click(request, showing)


async def _followed(request: AnyRequest, token: str) -> Showing:
    """What a link says. One that has expired still names its item, but no list, so it records nothing."""
    try:
        return await claim_of(request, Showing, token)
    except ExpiredTokenError:
        showing = (await links_of(request)).signer.read(Showing, token, even_if_expired=True)
    if not await worker_of(request).read(lambda db: is_unrevoked(db, showing)):
        raise BadTokenError("This link no longer works.")
    return msgspec.structs.replace(showing, trace_token=None)


async def _record_click(request: AnyRequest, showing: Showing) -> None:
    if showing.trace_token:
        clicked = msgspec.structs.replace(showing, device=showing.device or device_of(request))
        await worker_of(request).post_events([clicked.event("click")])


HANDLERS = [report, read, click]
