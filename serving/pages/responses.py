"""Pages, redirects and refusals, each with the headers that keep a reader's tokens and reading to this site."""

from http import HTTPStatus
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from litestar import Response

from serving.context import AnyRequest
from serving.pages.static_files import static_url
from serving.problems import as_problem

HtmlResponse = Response[str]

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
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


_TEMPLATES = Environment(
    loader=PackageLoader("serving.pages"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals |= {"url": url, "static_url": static_url, "session": None, "reader": None, "client": None}


def page(template: str, status: int = 200, **values: object) -> HtmlResponse:
    html = _TEMPLATES.get_template(f"{template}.html").render(values)
    return Response(html, status_code=status, media_type="text/html", headers=_HEADERS)


def redirect(location: str) -> HtmlResponse:
    return Response("", status_code=303, media_type="text/html", headers=_HEADERS | {"Location": location})


def as_page(request: AnyRequest, error: Exception) -> HtmlResponse:
    problem = as_problem(request, error).content
    if (status := problem["status"]) == HTTPStatus.UNAUTHORIZED:
        return page("sign_in", status, mistake=None)
    return page("problem", status, heading=_HEADINGS.get(status, "Something went wrong"), detail=problem["detail"])
