"""The forms with which a reader edits their interests, and follows or unfollows someone."""

from dataclasses import dataclass
from typing import Self, cast

from litestar import post
from litestar.exceptions import ValidationException

from serving.context import AnyRequest, worker_of
from serving.pages.responses import HtmlResponse, page, redirect, url
from serving.pages.sessions import form_of, session_of_post
from suggestry.data.tables import USERS
from suggestry.ingest.posts.updates import checked_update
from suggestry.ingest.posts.writing import checked_follow

MAX_INTERESTS = 10
MAX_CHARACTERS = 100
_LONGEST_CHIPS = 600
"""The most characters of chips in a URL, so that proxies accept its length."""


@dataclass(frozen=True)
class InterestsForm:
    """A reader's interests, and the edit that they have just made, as the page's query string gives it."""

    interests: list[str]
    chips: list[str]
    """The interests and those just removed, which keep their places so that a second tap does not hit the next."""
    added: str | None
    repeated: str | None
    removed: str | None
    max_interests: int = MAX_INTERESTS
    max_characters: int = MAX_CHARACTERS

    @classmethod
    def of(cls, request: AnyRequest, reader: str) -> Self:
        interests, query = _interests(request, reader), request.query_params
        added, repeated = (query.get(name) if query.get(name) in interests else None for name in ("added", "repeated"))
        removed = None if query.get("removed") in interests else query.get("removed")
        chips = list(dict.fromkeys([*query.get("chips", "").splitlines(), *interests]))
        return cls(interests, chips, added, repeated, removed)


@post("/portal/interests")
async def edit_interests(request: AnyRequest) -> HtmlResponse:
    form = await form_of(request)
    reader = (await session_of_post(request, form.get("csrf_token", ""))).actor(form.get("reader"))
    before, typed = _interests(request, reader), _as_stored(form.get("add", ""), reader)
    if (removed := form.get("remove", "")) in before:
        await _set_interests(request, reader, [each for each in before if each != removed])
    if removed:
        chips = form.get("chips", "")
        return redirect(url("/portal", removed=removed, chips=chips if len(chips) <= _LONGEST_CHIPS else None))
    if same := [each for each in before if each.casefold() == typed.casefold()]:
        return redirect(url("/portal", repeated=same[0]))
    if typed:
        if len(typed) > MAX_CHARACTERS or len(before) >= MAX_INTERESTS:
            raise ValidationException(
                f"You can have {MAX_INTERESTS} interests, of up to {MAX_CHARACTERS} characters each."
            )
        await _set_interests(request, reader, [*before, typed])
    return redirect(url("/portal", added=typed))


def _as_stored(typed: str, reader: str) -> str:
    """An interest as the users table would hold it, with no markup. It may be empty."""
    update = checked_update(USERS, reader, {"interests": [" ".join(typed.split())]}, whole=False)
    return "".join(update.columns["interests"] or ())


def _interests(request: AnyRequest, reader: str) -> list[str]:
    return cast(list[str], worker_of(request).profile(reader)["interests"])


async def _set_interests(request: AnyRequest, reader: str, interests: list[str]) -> None:
    await worker_of(request).post(checked_update(USERS, reader, {"interests": interests}, whole=False))


@post("/newsfeed/follows", status_code=200)
async def follow(request: AnyRequest) -> HtmlResponse:
    """The answer is for a browser without scripts. It lists nobody, so a second tap cannot land on someone else."""
    form, worker = await form_of(request), worker_of(request)
    session = await session_of_post(request, form.get("csrf_token", ""))
    reader, removed = session.actor(form.get("reader")), "unfollow" in form
    other = form.get("unfollow" if removed else "follow", "")
    await worker.post(checked_follow(reader, other, worker.clock(), removed=removed))
    return page("followed", session=session, reader=reader, other=other, removed=removed)


HANDLERS = [edit_interests, follow]
