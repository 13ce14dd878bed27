"""The rules' pages: their list, and the editor in which one is written, previewed and saved."""

from collections.abc import Callable
from functools import partial

from litestar import get, post

from serving.console.access import FOR_EDITORS, staff_of
from serving.console.rendering import done, render
from serving.console.rule_form import ListName, RuleForm, fingerprint
from serving.context import AnyRequest, worker_of
from serving.pages.responses import HtmlResponse, redirect, url
from serving.pages.sessions import form_of
from serving.pages.sign_in import RULES
from suggestry.delivery.console import lookups
from suggestry.delivery.console.rules import preview_rule, put_rule
from suggestry.recommend import routes
from suggestry.recommend.rules import store
from suggestry.recommend.rules.actions import CAPPED_COLUMNS, MAX_POSITION, BadRuleError
from suggestry.recommend.rules.choices import STANDARD_CHOICES, Choice
from suggestry.recommend.stages import Route

_MOST_FOUND = 8
_LISTS: dict[ListName, Route] = {
    "recommendations": routes.VISIT,
    "popular": routes.POPULAR,
    "trending": routes.TRENDING,
    "latest": routes.LATEST,
}


@get("/console/rules", opt=FOR_EDITORS)
async def rules(request: AnyRequest) -> HtmlResponse:
    return await _list(request)


@post("/console/rules/end", opt=FOR_EDITORS)
async def end(request: AnyRequest) -> HtmlResponse:
    return await _change(request, store.end_rule, lambda name: done(RULES, f"The rule “{name}” has ended."))


@post("/console/rules/delete", opt=FOR_EDITORS)
async def delete(request: AnyRequest) -> HtmlResponse:
    return await _change(request, store.delete_rule, lambda name: redirect(url(RULES, deleted=name)))


@post("/console/rules/restore", opt=FOR_EDITORS)
async def restore(request: AnyRequest) -> HtmlResponse:
    return await _change(request, store.restore_rule, lambda name: done(RULES, f"The rule “{name}” is back."))


@get("/console/rules/new", opt=FOR_EDITORS)
async def new(request: AnyRequest) -> HtmlResponse:
    return await _editor(request, RuleForm.new(request.query_params.get("action", "pin")))


@get("/console/rules/edit", opt=FOR_EDITORS)
async def edit(request: AnyRequest) -> HtmlResponse:
    saved = await worker_of(request).read(lambda db: store.get_rule(db, request.query_params.get("id", "")))
    return await _previewed(request, RuleForm.of_saved(saved))


@post("/console/rules/find", opt=FOR_EDITORS, status_code=200)
async def find(request: AnyRequest) -> HtmlResponse:
    return await _editor(request, await RuleForm.posted(request))


@post("/console/rules/preview", opt=FOR_EDITORS, status_code=200)
async def preview(request: AnyRequest) -> HtmlResponse:
    return await _previewed(request, await RuleForm.posted(request))


@post("/console/rules/save", opt=FOR_EDITORS, status_code=200)
async def save(request: AnyRequest) -> HtmlResponse:
    """Only a rule that has been previewed as it stands is saved, since one slip can empty every list."""
    form = await RuleForm.posted(request)
    try:
        if fingerprint(rule := form.rule()) != form.previewed:
            return await _previewed(request, form, is_held_back=True)
        await put_rule(worker_of(request), form.id, rule, staff_of(request).name, seen=form.version)
    except store.RuleConflictError as error:
        return await _editor(request, form, 409, mistake=str(error))
    except BadRuleError as error:
        return await _editor(request, form, 400, mistake=str(error))
    return done(RULES, f"The rule “{form.id}” is saved.")


async def _list(request: AnyRequest, status: int = 200, mistake: str | None = None) -> HtmlResponse:
    worker = worker_of(request)
    named = await worker.read(lambda db: store.find_versions(db, request.query_params.get("deleted", "")))
    return render(
        request,
        "rules",
        status,
        mistake=mistake,
        rules=await worker.read(store.list_rules),
        deleted=named[0] if named and not named[0].rule else None,
        now=worker.clock(),
        choice_of=Choice.of,
        card_of=partial(lookups.card_of, worker.current().live.catalogue),
    )


async def _change(
    request: AnyRequest, change: Callable[..., None], answer: Callable[[str], HtmlResponse]
) -> HtmlResponse:
    """Change the rule that a form of the list names, unless a colleague has changed it since the list was shown."""
    worker, who, form = worker_of(request), staff_of(request).name, await form_of(request)
    rule_id, seen = form.get("id", ""), int(number) if (number := form.get("version", "")[:9]).isdecimal() else None
    try:
        await worker.write(lambda db: change(db, rule_id, who, worker.clock(), seen))
    except store.RuleConflictError as error:
        return await _list(request, 409, str(error))
    return answer(rule_id)


async def _previewed(request: AnyRequest, form: RuleForm, *, is_held_back: bool = False) -> HtmlResponse:
    try:
        rule, client = form.rule(), form.client or form.shown_client or None
        shown = await preview_rule(worker_of(request), form.id, rule, _LISTS[form.shown_list], client)
    except BadRuleError as error:
        return await _editor(request, form, 400, mistake=str(error))
    form.previewed = fingerprint(rule)
    return await _editor(request, form, preview=shown, rule=rule, is_held_back=is_held_back)


async def _editor(request: AnyRequest, form: RuleForm, status: int = 200, **outcome: object) -> HtmlResponse:
    worker = worker_of(request)
    live = worker.current().live
    values = lookups.common_values(live.catalogue)
    offered = {
        "form": form,
        "now": worker.clock(),
        "clients": await lookups.known_clients(worker),
        "common_values": values,
        "columns": list(dict.fromkeys(filter(None, [*STANDARD_CHOICES, *values, form.column]))),
        "capped_columns": list(dict.fromkeys([*CAPPED_COLUMNS, *values, form.by])),
        "found": await lookups.find_items(live, form.words, _MOST_FOUND),
        "chosen": lookups.card_of(live.catalogue, form.item_id),
        "max_position": MAX_POSITION,
    }
    return render(request, "rule_editor", status, **offered | {"mistake": None, "preview": None} | outcome)


HANDLERS = [rules, end, delete, restore, new, edit, find, preview, save]
