"""The forms with which a reader edits their interests and follows someone."""

from typing import cast

from litestar import post
from litestar.exceptions import ValidationException

from serving.context import AnyRequest
from serving.pages.responses import HtmlResponse, redirect
from serving.pages.sessions import form_of, session_of_post, site_of
from suggestry.data.tables import USERS
from suggestry.ingest.posts import checked_follow
from suggestry.ingest.updates import checked_update

MAX_INTERESTS = 10
MAX_CHARACTERS = 100


@post("/portal/interests")
async def edit_interests(request: AnyRequest) -> HtmlResponse:
    form, worker = await form_of(request), site_of(request).worker
    session = await session_of_post(request, form.get("csrf_token", ""))
    reader = session.actor(form.get("reader"))
    before = cast(list[str], worker.profile(reader)["interests"])
    after = _adding(form.get("add", ""), [each for each in before if each != form.get("remove")])
    if after != before:
        await worker.post(checked_update(USERS, reader, {"interests": after}, whole=False))
    return redirect(session.url("/portal", reader))


def _adding(typed: str, interests: list[str]) -> list[str]:
    interest = " ".join(typed.split())
    if not interest or interest.casefold() in map(str.casefold, interests):
        return interests
    if len(interest) > MAX_CHARACTERS or len(interests) >= MAX_INTERESTS:
        raise ValidationException(f"You can have {MAX_INTERESTS} interests, of up to {MAX_CHARACTERS} characters each.")
    return [*interests, interest]


@post("/newsfeed/follows")
async def follow(request: AnyRequest) -> HtmlResponse:
    form, worker = await form_of(request), site_of(request).worker
    session = await session_of_post(request, form.get("csrf_token", ""))
    reader = session.actor(form.get("reader"))
    await worker.post(checked_follow(reader, form.get("follow", ""), worker.clock()))
    return redirect(session.url("/newsfeed", reader))


HANDLERS = [edit_interests, follow]
