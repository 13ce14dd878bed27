"""The page on which a rule is written, previewed and saved."""

from litestar import get, post

from serving.console.access import FOR_EDITORS, staff_of
from serving.console.rendering import done, render
from serving.console.rule_form import ListName, RuleForm, fingerprint
from serving.context import AnyRequest, worker_of
from serving.pages.front_door import RULES
from serving.pages.responses import HtmlResponse
from suggestry.delivery.console import lookups
from suggestry.delivery.console.editing import put_rule
from suggestry.delivery.console.previews import preview_rule
from suggestry.recommend import routes
from suggestry.recommend.rules.actions import CAPPED_COLUMNS, MAX_POSITION, BadRuleError
from suggestry.recommend.rules.choices import STANDARD_CHOICES
from suggestry.recommend.rules.store import saved_rule
from suggestry.recommend.stages import Route

_FOUND = 8
_LISTS: dict[ListName, Route] = {
    "recommendations": routes.VISIT,
    "popular": routes.POPULAR,
    "trending": routes.TRENDING,
    "latest": routes.LATEST,
}


@get("/console/rules/new", opt=FOR_EDITORS)
async def new(request: AnyRequest) -> HtmlResponse:
    return await _editor(request, RuleForm.new(request.query_params.get("action", "pin")))


@get("/console/rules/edit", opt=FOR_EDITORS)
async def edit(request: AnyRequest) -> HtmlResponse:
    rule_id = request.query_params.get("id", "")
    rule, version = await worker_of(request).read(lambda db: saved_rule(db, rule_id))
    return await _previewed(request, RuleForm.of_rule(rule_id, rule, version))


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
        await put_rule(worker_of(request), form.id, rule, staff_of(request).name, replacing=form.version)
    except BadRuleError as error:
        return await _editor(request, form, 400, mistake=str(error))
    return done(RULES, f"The rule “{form.id}” is saved.")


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
        "found": await lookups.find_items(live, form.words, _FOUND),
        "chosen": lookups.card_of(live.catalogue, form.item_id),
        "max_position": MAX_POSITION,
    }
    return render(request, "rule_editor", status, **offered | {"mistake": None, "preview": None} | outcome)


HANDLERS = [new, edit, find, preview, save]
