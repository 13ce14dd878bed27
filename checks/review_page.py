"""The pages that the Dagster UI gains: a candidate's review, on which a person decides, and the evaluation."""

from collections.abc import Callable
from typing import Any

import dagster as dg
from pydantic import ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from assets.metadata import EVALUATION_PAGE, review_page
from checks.approval import DecisionConfig, decide
from suggestry.analytics.evaluation import load_evaluation
from suggestry.analytics.evaluation_report import render_report
from suggestry.core.errors import SuggestryError
from suggestry.core.rendering import render
from suggestry.pipeline.lifecycle import left_in_log
from suggestry.pipeline.review import Review, review
from suggestry.releases.history import list_decisions
from suggestry.site.home import Home
from suggestry.site.settings.sign_on import SignOnSettings
from suggestry.storage.artifacts.code import forget_changed_code

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; "
    "frame-ancestors 'none'",
    "Cache-Control": "no-store",
}
_MOST_FORM_BYTES = 100_000


def pages(instance: dg.DagsterInstance) -> list[Route]:
    async def submit(request: Request) -> Response:
        form = QueryParams(await request.body())
        return await run_in_threadpool(_submit, instance, request, form)

    def show_review(request: Request) -> Response:
        candidate = request.path_params["candidate"]
        return _page(lambda home: render_review(review(home, candidate), person=_sign_on().person_in(request.scope)))

    def show_evaluation(request: Request) -> Response:
        return _page(lambda home: render_report(load_evaluation(home), left_in_log(home)))

    return [
        Route(review_page("{candidate}"), show_review),
        Route(review_page("{candidate}"), submit, methods=["POST"], max_body_size=_MOST_FORM_BYTES),
        Route(EVALUATION_PAGE, show_evaluation),
    ]


def render_review(found: Review, refusal: str = "", form: QueryParams | None = None, person: str | None = None) -> str:
    """After a refusal, the form is filled in as it was sent. `person` is the reviewer, if a proxy has named them."""
    return render("review.html", review=found, refusal=refusal, form=form or QueryParams(), person=person)


def _sign_on() -> SignOnSettings:
    return Home().section("sign_on", SignOnSettings)


def _submit(instance: dg.DagsterInstance, request: Request, form: QueryParams) -> Response:
    """Record the form's decision. It starts no Dagster run, since two runs in one process can deadlock."""
    fields: dict[str, Any] = {name: form.get(name, "").strip() for name in ("decision", "reviewer", "why")}
    fields |= {"waive": form.getlist("waive"), "compared_with": form.get("compared_with")}
    fields |= {"last_decision": form.get("last_decision", 0)}
    candidate, person = request.path_params["candidate"], None
    forget_changed_code()
    try:
        if person := (sign_on := _sign_on()).person_in(request.scope):
            if not sign_on.is_admin(person):
                return PlainTextResponse(f"Only admins decide, and [sign_on] does not name {person} as one.", 403)
            fields["reviewer"] = person
        _decide_once(Home(), instance, DecisionConfig(candidate=candidate, **fields))
    except ValidationError:
        refusal = "Choose whether to approve or reject."
    except SuggestryError as error:
        refusal = str(error)
    else:
        return RedirectResponse(review_page(candidate), status_code=303)
    return _page(lambda home: render_review(review(home, candidate), refusal, form, person), status=422)


def _decide_once(home: Home, instance: dg.DagsterInstance, config: DecisionConfig) -> None:
    """A double click sends the form twice. The second is refused as stale, which the reviewer need not hear."""
    try:
        decide(home, instance, config)
    except SuggestryError:
        with home.state.read() as db:
            latest = next(iter(list_decisions(db, candidate=config.candidate)), None)
        sent = config.decision == "approve", config.reviewer, config.why
        if not (latest and latest.id != config.last_decision and (latest.approved, latest.who, latest.why) == sent):
            raise


def _page(make: Callable[[Home], str], status: int = 200) -> Response:
    forget_changed_code()
    try:
        return HTMLResponse(make(Home()), status, _HEADERS)
    except SuggestryError as error:
        return PlainTextResponse(str(error), status_code=404)
