"""What readers do with their lists. Each report names a signed `Showing`, so it is about something that was served."""

from typing import Annotated, Literal

import msgspec
from litestar import get, post
from litestar.params import FromPath, JSONBody

from serving.pages.devices import device_of
from serving.pages.responses import AnyRequest, Page, page, redirect
from serving.pages.sessions import session_of_post, site_of
from suggestry.clients.articles import Article
from suggestry.clients.claims import Showing
from suggestry.online import listing


class Report(msgspec.Struct):
    event: Literal["received", "more", "displayed", "in_view", "save", "dismiss", "share"]
    showing: str


class Reports(msgspec.Struct):
    csrf_token: str
    reports: Annotated[list[Report], msgspec.Meta(max_length=100)]


@post("/portal/events", status_code=204)
async def report(request: AnyRequest, data: JSONBody[Reports]) -> None:
    site, session = site_of(request), session_of_post(request, data.csrf_token)
    events = [site.links.signer.read(Showing, each.showing).event(each.event) for each in data.reports]
    for event in events:
        session.reader(str(event.user_id))
    await site.worker.post_events(events)


@get("/read/{token:str}")
async def read(request: AnyRequest, token: FromPath[str]) -> Page:
    """A tracked link. It names an item and never a URL, so it leads only where the catalogue says."""
    site = site_of(request)
    showing = site.links.signer.read(Showing, token)
    article = Article.of(listing.item(site.worker, showing.item_id or ""))
    clicked = msgspec.structs.replace(showing, device=showing.device or device_of(request))
    await site.worker.post_events([clicked.event("click")])
    return redirect(article.url) if article.url else page("article", article=article)


HANDLERS = [report, read]
