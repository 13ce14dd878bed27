"""The rules' pages: their list, and the editor in which one is written, previewed, saved and undone."""

from collections.abc import Callable
from functools import partial

from litestar import get, post
from sqlalchemy import Connection

from serving.console.access import FOR_EDITORS, staff_of
from serving.console.drafts import held_back
from serving.console.fields import BadFieldError, fingerprint
from serving.console.rendering import done, render
from serving.console.rule_form import RuleForm
from serving.context import AnyRequest, worker_of
from serving.pages.responses import HtmlResponse, redirect, url
from serving.pages.sessions import form_of
from serving.pages.sign_in import RULES
from suggestry.analytics.experiments.store import list_adopted
from suggestry.bundle.settings import DEFAULT_CLIENT
from suggestry.delivery.console import lookups
from suggestry.delivery.console.previews import preview_rule, why_pin_cannot_show
from suggestry.delivery.console.rules import put_rule
from suggestry.recommend.rules import store
from suggestry.recommend.rules.actions import CAPPED_COLUMNS, MAX_POSITION, BadRuleError, Pin, covers
from suggestry.recommend.rules.choices import STANDARD_CHOICES, Choice

_PREVIEW = "/console/rules/preview"
_STATUSES: dict[type[Exception], int] = {store.OtherClientError: 403, store.RuleConflictError: 409}
"""Any other mistake is a 400."""


@get("/console/rules", opt=FOR_EDITORS)
async def rules(request: AnyRequest) -> HtmlResponse:
    return await _list(request)


@post("/console/rules/end", opt=FOR_EDITORS)
async def end(request: AnyRequest) -> HtmlResponse:
    return await _change(request, store.end_rule, lambda name: done(RULES, f"The rule “{name}” has ended."))


@post("/console/rules/delete", opt=FOR_EDITORS)
async def delete(request: AnyRequest) -> HtmlResponse:
    return await _change(request, store.delete_rule, _deleted)


@post("/console/rules/restore", opt=FOR_EDITORS)
async def restore(request: AnyRequest) -> HtmlResponse:
    return await _change(request, store.restore_rule, lambda name: done(RULES, f"The rule “{name}” is back."))


@post("/console/rules/undo", opt=FOR_EDITORS)
async def undo(request: AnyRequest) -> HtmlResponse:
    """Put a rule back as it was before the change whose number is `change`."""
    worker, staff, form = worker_of(request), staff_of(request), await form_of(request)
    history = await worker.read(lambda db: store.rule_history(db, form.get("id", "")))
    if not (undone := next((each for each in history if str(each.number) == form.get("change")), None)):
        raise BadRuleError("The rule has had no such change.")
    earlier = next((each.rule for each in history if each.number == undone.number - 1), None)
    if not earlier:
        return await _change(request, store.delete_rule, _deleted)
    try:
        await put_rule(worker, undone.change.name, earlier, staff.name, _version_seen(form), staff.family)
    except BadRuleError as error:
        return await _list(request, error)
    return done(url("/console/rules/edit", id=undone.change.name), "The change is undone.")


@get("/console/rules/new", opt=FOR_EDITORS)
async def new(request: AnyRequest) -> HtmlResponse:
    action = request.query_params.get("action", "pin")
    return await _editor(request, RuleForm.new(action, staff_of(request).family or ""))


@get("/console/rules/edit", opt=FOR_EDITORS)
async def edit(request: AnyRequest) -> HtmlResponse:
    saved = await worker_of(request).read(lambda db: store.get_rule(db, request.query_params.get("id", "")))
    return await _previewed(request, RuleForm.of_saved(saved))


@get("/console/rules/find", opt=FOR_EDITORS)
async def find(request: AnyRequest) -> HtmlResponse:
    form = RuleForm.sent(request.query_params.multi_items())
    if meant := (await lookups.find_items(worker_of(request).current().live, form.words)).meant:
        form.item_id = meant.id
    return await _editor(request, form)


@get(_PREVIEW, opt=FOR_EDITORS)
async def preview(request: AnyRequest) -> HtmlResponse:
    return await _previewed(request, RuleForm.sent(request.query_params.multi_items()))


@post("/console/rules/save", opt=FOR_EDITORS | {"preview": _PREVIEW}, status_code=200)
async def save(request: AnyRequest) -> HtmlResponse:
    """Only a rule that has been previewed as it stands is saved, since one slip can empty every list."""
    form, staff = RuleForm.sent((await request.form()).multi_items()), staff_of(request)
    try:
        rule = form.rule()
    except (BadFieldError, BadRuleError):
        return held_back(request)  # The preview's page names the mistake.
    if fingerprint(rule) != form.previewed:
        return held_back(request)
    try:
        await put_rule(worker_of(request), form.id, rule, staff.name, form.version, staff.family)
    except BadRuleError as error:
        return await _editor(request, form, error)
    return done(RULES, f"The rule “{form.id}” is saved.")


def _deleted(rule_id: str) -> HtmlResponse:
    return redirect(url(RULES, deleted=rule_id))


def _version_seen(form: dict[str, str]) -> int | None:
    return int(number) if (number := form.get("version", "")[:9]).isdecimal() else None


async def _change(
    request: AnyRequest, change: Callable[..., None], answer: Callable[[str], HtmlResponse]
) -> HtmlResponse:
    """Change the rule that a form names, unless a colleague has changed it since the form was shown."""
    worker, staff, form = worker_of(request), staff_of(request), await form_of(request)
    rule_id = form.get("id", "")

    def write(db: Connection) -> None:
        with store.held_to(db, staff.family, rule_id):
            change(db, rule_id, staff.name, worker.clock(), _version_seen(form))

    try:
        await worker.write(write)
    except BadRuleError as error:
        return await _list(request, error)
    return answer(rule_id)


async def _list(request: AnyRequest, mistake: Exception | None = None) -> HtmlResponse:
    worker = worker_of(request)
    named = await worker.read(lambda db: store.find_versions(db, request.query_params.get("deleted", "")))
    saved = await worker.read(store.list_rules)
    pins = {each.change.name: rule for each in saved if isinstance(rule := each.rule, Pin)}
    obstacles = {
        rule_id: await why_pin_cannot_show(worker, pin, pin.client)
        for rule_id, pin in pins.items()
        if pin.state_at(worker.clock()) != "ended"
    }
    deleted = named[0] if named and not named[0].rule else None
    adopted = await worker.read(list_adopted)
    return _page(request, "rules", mistake, rules=saved, obstacles=obstacles, deleted=deleted, adopted=adopted)


async def _previewed(request: AnyRequest, form: RuleForm) -> HtmlResponse:
    worker, family = worker_of(request), form.client or staff_of(request).family
    reached = [client for client in await lookups.known_clients(worker) if covers(family, client)]
    form.shown_client = next((each for each in (form.shown_client, DEFAULT_CLIENT, *reached) if each in reached), "")
    try:
        rule = form.rule()
        shown = await preview_rule(worker, form.id, rule, form.shown_list, form.shown_client or family)
    except (BadFieldError, BadRuleError) as error:
        return await _editor(request, form, error)
    form.previewed = fingerprint(rule)
    is_held_back = "held_back" in request.query_params
    return await _editor(request, form, preview=shown, rule=rule, reached=reached, is_held_back=is_held_back)


async def _editor(
    request: AnyRequest, form: RuleForm, mistake: Exception | None = None, **outcome: object
) -> HtmlResponse:
    worker, family = worker_of(request), staff_of(request).family
    live = worker.current().live
    values = lookups.common_values(live.catalogue)
    offered = {
        "form": form,
        "clients": [client for client in await lookups.known_clients(worker) if covers(family, client)],
        "common_values": values,
        "columns": list(dict.fromkeys(filter(None, [*STANDARD_CHOICES, *values, form.column]))),
        "capped_columns": list(dict.fromkeys([*CAPPED_COLUMNS, *values, form.by])),
        "found": (await lookups.find_items(live, form.words)).cards,
        "history": await worker.read(lambda db: store.find_versions(db, form.id)) if form.version else [],
        "max_position": MAX_POSITION,
        "preview": None,
    }
    return _page(request, "rule_editor", mistake, **offered | outcome)


def _page(request: AnyRequest, template: str, mistake: Exception | None, **values: object) -> HtmlResponse:
    """A page that can put rules in words."""
    worker = worker_of(request)
    return render(
        request,
        template,
        _STATUSES.get(type(mistake), 400) if mistake else 200,
        mistake=mistake,
        now=worker.clock(),
        choice_of=Choice.of,
        card_of=partial(lookups.card_of, worker.current().live.catalogue),
        may_change=partial(covers, staff_of(request).family),
        **values,
    )


HANDLERS = [rules, end, delete, restore, undo, new, edit, find, preview, save]
