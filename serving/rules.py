"""The routes for editors' rules. A 2xx means that the change is on disk, and in every worker's next list."""

from typing import Any

from litestar import delete, get, post, put
from litestar.params import FromPath, JSONBody

from serving.auth import caller, needs
from serving.context import AnyRequest, worker_of
from serving.paths import decode_id
from suggestry.delivery.console.editing import put_rule
from suggestry.recommend.rules import store
from suggestry.recommend.rules.actions import Rule
from suggestry.storage.keys import Scope

_RULE = "/v1/rules/{rule_id:str}"
_WRITE = needs(Scope.WRITE)


@get("/v1/rules", summary="Every rule, with who last changed it and when", **_WRITE)
async def rules(request: AnyRequest) -> dict[str, list[dict[str, Any]]]:
    return {"rules": await worker_of(request).read(store.list_rules)}


@get(_RULE, summary="A rule", **_WRITE)
async def rule(request: AnyRequest, rule_id: FromPath[str]) -> dict[str, Any]:
    return await worker_of(request).read(lambda db: store.get_rule(db, decode_id(rule_id)))


@put(_RULE, summary="Save a rule, in place of any with this id", **_WRITE)
async def save(request: AnyRequest, rule_id: FromPath[str], data: JSONBody[Rule]) -> dict[str, Any]:
    return await put_rule(worker_of(request), decode_id(rule_id), data, await caller(request))


@delete(_RULE, summary="Delete a rule", **_WRITE)
async def remove(request: AnyRequest, rule_id: FromPath[str]) -> None:
    worker, who = worker_of(request), await caller(request)
    await worker.write(lambda db: store.delete_rule(db, decode_id(rule_id), who, worker.clock()))


@get(f"{_RULE}/history", summary="Each version of a rule, newest first", **_WRITE)
async def history(request: AnyRequest, rule_id: FromPath[str]) -> dict[str, list[dict[str, Any]]]:
    return {"changes": await worker_of(request).read(lambda db: store.rule_history(db, decode_id(rule_id)))}


@post(f"{_RULE}/undo", summary="Undo the last change to a rule", status_code=200, **_WRITE)
async def undo(request: AnyRequest, rule_id: FromPath[str]) -> dict[str, Any]:
    worker, who = worker_of(request), await caller(request)
    return await worker.write(lambda db: store.undo_change(db, decode_id(rule_id), who, worker.clock()))


HANDLERS = [rules, rule, save, remove, history, undo]
