"""The routes for editors' rules. A 2xx means that the change is on disk, and in every worker's next list."""

from typing import Annotated, Any

from litestar import delete, get, post, put
from litestar.params import FromPath, JSONBody, QueryParameter

from serving.auth import caller, needs
from serving.context import AnyRequest, worker_of
from serving.protocol import decode_id
from suggestry.delivery.console.rules import put_rule
from suggestry.recommend.rules import store
from suggestry.recommend.rules.actions import Rule
from suggestry.storage.keys import Scope

_RULE = "/v1/rules/{rule_id:str}"
_WRITE, _CHANGE = needs(Scope.WRITE), needs(Scope.WRITE, "version")
_Seen = Annotated[
    int | None,
    QueryParameter(ge=0, description="Refuse the change unless the rule is at this version. 0 is a new rule."),
]


@get("/v1/rules", summary="Every rule, with who last changed it and when", **_WRITE)
async def list_rules(request: AnyRequest) -> dict[str, list[dict[str, Any]]]:
    return {"rules": [each.as_json() for each in await worker_of(request).read(store.list_rules)]}


@get(_RULE, summary="A rule", **_WRITE)
async def get_rule(request: AnyRequest, rule_id: FromPath[str]) -> dict[str, Any]:
    return await worker_of(request).read(lambda db: store.get_rule(db, decode_id(rule_id)).as_json())


@put(_RULE, summary="Save a rule, in place of any with this id", **_CHANGE)
async def save_rule(
    request: AnyRequest, rule_id: FromPath[str], data: JSONBody[Rule], version: _Seen = None
) -> dict[str, Any]:
    return (await put_rule(worker_of(request), decode_id(rule_id), data, await caller(request), version)).as_json()


@delete(_RULE, summary="Delete a rule", **_CHANGE)
async def delete_rule(request: AnyRequest, rule_id: FromPath[str], version: _Seen = None) -> None:
    worker, who = worker_of(request), await caller(request)
    await worker.write(lambda db: store.delete_rule(db, decode_id(rule_id), who, worker.clock(), version))


@get(f"{_RULE}/history", summary="Each version of a rule, newest first", **_WRITE)
async def get_rule_history(request: AnyRequest, rule_id: FromPath[str]) -> dict[str, list[dict[str, Any]]]:
    versions = await worker_of(request).read(lambda db: store.rule_history(db, decode_id(rule_id)))
    return {"changes": [each.as_json() for each in versions]}


@post(f"{_RULE}/undo", summary="Undo the last change to a rule", status_code=200, **_CHANGE)
async def undo_rule_change(request: AnyRequest, rule_id: FromPath[str], version: _Seen = None) -> dict[str, Any]:
    worker, who = worker_of(request), await caller(request)
    return await worker.write(
        lambda db: store.undo_change(db, decode_id(rule_id), who, worker.clock(), version).as_json()
    )


HANDLERS = [list_rules, get_rule, save_rule, delete_rule, get_rule_history, undo_rule_change]
