"""Following someone from the newsfeed."""

from litestar import post

from serving.context import AnyRequest
from serving.pages.responses import HtmlResponse, redirect
from serving.pages.sessions import form_of, session_of_post, site_of
from suggestry.ingest.posts import checked_follow


@post("/newsfeed/follows")
async def follow(request: AnyRequest) -> HtmlResponse:
    form, worker = await form_of(request), site_of(request).worker
    session = await session_of_post(request, form.get("csrf_token", ""))
    reader = session.actor(form.get("reader"))
    await worker.post(checked_follow(reader, form.get("follow", ""), worker.clock()))
    return redirect(session.url("/newsfeed", reader))


HANDLERS = [follow]
