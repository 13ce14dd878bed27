"""The console's pages, inside their frame. The security policy allows no inline script or style, only files."""

from datetime import UTC, datetime
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import quote, unquote

from markupsafe import Markup

from serving.console.access import staff_of
from serving.context import AnyRequest
from serving.pages.responses import HtmlResponse, explained, html, problem_page, redirect, templates_of
from serving.problems import as_problem

_NOTICE_COOKIE, _NOTICE_CHARACTERS = "suggestry_notice", 300


class Tab(NamedTuple):
    label: str
    path: str
    for_editors: bool = False


_TABS = (
    Tab("Overview", "/console"),
    Tab("Experiments", "/console/experiments"),
    Tab("Rules", "/console/rules", for_editors=True),
    Tab("Streams", "/console/streams"),
    Tab("Why this?", "/console/why"),
    Tab("Readers", "/console/readers"),
)


def _moment(when: datetime) -> str:
    """
    >>> _moment(datetime.fromisoformat("2027-03-01T19:00+01:00"))
    '1 Mar 2027, 18:00 UTC'
    """
    when = when.astimezone(UTC) if when.tzinfo else when
    return f"{when.day} {when:%b %Y, %H:%M} UTC"


def percent(rate: float | None) -> str:
    return "\N{EN DASH}" if rate is None else f"{rate:.2%}"


_TEMPLATES = templates_of("serving.console")
_TEMPLATES.filters |= {"moment": _moment, "percent": percent, "thousands": "{:,}".format}


def render(request: AnyRequest, template: str, status: int = 200, **values: object) -> HtmlResponse:
    """A template that extends `layout.html`. Each form that posts must hold `{{ csrf_field }}`."""
    staff, notice = staff_of(request), unquote(request.cookies.get(_NOTICE_COOKIE, ""))
    path = "/console" + request.scope["path"].removeprefix("/console") + "/"
    frame = {
        "staff": staff,
        "tabs": [tab for tab in _TABS if staff.is_admin or tab.for_editors],
        "current_tab": next(tab for tab in reversed(_TABS) if path.startswith(tab.path + "/")),
        "notice": notice,
        "csrf_field": Markup('<input type="hidden" name="csrf_token" value="{}">').format(staff.csrf_token),
    }
    response = html(_TEMPLATES.get_template(f"{template}.html").render(frame | values), status)
    if notice:
        response.delete_cookie(_NOTICE_COOKIE, path="/console")
    return response


def done(path: str, notice: str) -> HtmlResponse:
    """The answer to a post that has worked: a redirect to a page, which shows the notice once."""
    response, text = redirect(path), quote(notice[:_NOTICE_CHARACTERS], safe="")
    response.set_cookie(_NOTICE_COOKIE, text, max_age=60, path="/console", httponly=True, samesite="strict")
    return response


def as_console_page(request: AnyRequest, error: Exception) -> HtmlResponse:
    """A refusal, inside the frame for anyone who is signed in to the console."""
    problem, draft = as_problem(request, error).content, request.state.get("draft")
    if draft and problem["status"] == HTTPStatus.UNAUTHORIZED:
        return redirect(draft)  # That page asks for a sign-in, which then leads back to it.
    if problem["status"] == HTTPStatus.UNAUTHORIZED or "staff" not in request.state:
        return problem_page(request, problem)
    return render(request, "problem", problem["status"], draft=draft, **explained(problem))
