"""Pages, redirects and refusals, each with the headers that keep a reader's tokens and reading to this site."""

from http import HTTPStatus
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from litestar import Response

from serving.context import AnyRequest
from serving.problems import as_problem
from serving.static_files import static_url
from suggestry.delivery.portal.tokens import BadTokenError

HtmlResponse = Response[str]

PAGE_HEADERS = {
    # No page can reach another host. Swagger UI's icons are data URLs.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
    "Cache-Control": "no-store",
}
_HEADINGS = {400: "That did not work", 403: "This cannot be opened", 404: "This is no longer here", 503: "Back soon"}


def url(path: str, **query: str | None) -> str:
    given = urlencode({name: value for name, value in query.items() if value})
    return f"{path}?{given}" if given else path


def templates_of(package: str) -> Environment:
    templates = Environment(
        loader=PackageLoader(package),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.globals |= {"url": url, "static_url": static_url}
    return templates


_TEMPLATES = templates_of("serving.pages")
_TEMPLATES.globals |= {"session": None, "reader": None, "client": None}


def html(text: str, status: int = 200) -> HtmlResponse:
    return Response(text, status_code=status, media_type="text/html", headers=PAGE_HEADERS)


def page(template: str, status: int = 200, **values: object) -> HtmlResponse:
    return html(_TEMPLATES.get_template(f"{template}.html").render(values), status)


def redirect(location: str) -> HtmlResponse:
    return Response("", status_code=303, media_type="text/html", headers=PAGE_HEADERS | {"Location": location})


def as_page(request: AnyRequest, error: Exception) -> HtmlResponse:
    if isinstance(error, BadTokenError) and "token" in request.path_params:
        return page("refused_link", HTTPStatus.FORBIDDEN, detail=str(error))
    return problem_page(request, as_problem(request, error).content)


def problem_page(request: AnyRequest, problem: dict[str, Any]) -> HtmlResponse:
    if (status := problem["status"]) == HTTPStatus.UNAUTHORIZED:
        wanted = f"{request.scope['path']}?{request.url.query}".removesuffix("?") if request.method == "GET" else ""
        return page("sign_in", status, mistake=None, wanted=wanted)
    return page("problem", status, **explained(problem))


def explained(problem: dict[str, Any]) -> dict[str, Any]:
    return {"heading": _HEADINGS.get(problem["status"], "Something went wrong"), "detail": problem["detail"]}


def as_page_or_problem(request: AnyRequest, error: Exception) -> Response[Any]:
    """A page for a browser at an address that no route answers. The API's routes send problems, whoever asks."""
    problem = as_problem(request, error)
    if "route_handler" in request.scope or not wants_page(request):
        return problem
    detail = "There is no page at this address. Check that it is whole and spelt correctly."
    return page("problem", problem.content["status"], heading="Page not found", detail=detail)


def wants_page(request: AnyRequest) -> bool:
    return "text/html" in request.headers.get("accept", "")
