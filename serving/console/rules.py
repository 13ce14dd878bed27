"""The list of rules, from which one is ended, deleted or brought back."""

from collections.abc import Callable
from functools import partial

from litestar import get, post
from sqlalchemy import Connection

from serving.console.access import FOR_EDITORS, staff_of
from serving.console.rendering import done, render
from serving.context import AnyRequest, worker_of
from serving.pages.front_door import RULES
from serving.pages.responses import HtmlResponse, redirect, url
from serving.pages.sessions import form_of
from suggestry.delivery.console.lookups import card_of
from suggestry.recommend.rules import store
from suggestry.recommend.rules.choices import Choice


@get("/console/rules", opt=FOR_EDITORS)
async def rules(request: AnyRequest) -> HtmlResponse:
    worker, deleted = worker_of(request), request.query_params.get("deleted", "")
    return render(
        request,
        "rules",
        rules=await worker.read(store.rules_with_changes),
        deleted=deleted if await worker.read(lambda db: store.is_deleted(db, deleted)) else None,
        now=worker.clock(),
        choice_of=Choice.of,
        card_of=partial(card_of, worker.current().live.catalogue),
    )


@post("/console/rules/end", opt=FOR_EDITORS)
async def end(request: AnyRequest) -> HtmlResponse:
    return done(RULES, f"The rule “{await _change(request, store.end_rule)}” has ended.")


@post("/console/rules/delete", opt=FOR_EDITORS)
async def delete(request: AnyRequest) -> HtmlResponse:
    return redirect(url(RULES, deleted=await _change(request, store.delete_rule)))


@post("/console/rules/restore", opt=FOR_EDITORS)
async def restore(request: AnyRequest) -> HtmlResponse:
    return done(RULES, f"The rule “{await _change(request, store.restore_rule)}” is back.")


async def _change(request: AnyRequest, change: Callable[[Connection, str, str, float], None]) -> str:
    """Make a change to the rule that the form names, and give its id."""
    worker, who, rule_id = worker_of(request), staff_of(request).name, (await form_of(request)).get("id", "")
    await worker.write(lambda db: change(db, rule_id, who, worker.clock()))
    return rule_id


HANDLERS = [rules, end, delete, restore]
