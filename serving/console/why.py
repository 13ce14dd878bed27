"""The page that says why a reader got an item."""

from litestar import get

from serving.console.rendering import render
from serving.context import AnyRequest, worker_of
from serving.pages.responses import HtmlResponse
from suggestry.delivery.console.explanations import LISTS_SEARCHED, find_lists, proposals, titles_of
from suggestry.delivery.console.lookups import find_items
from suggestry.storage.eventlog.traces import NAMING_PEOPLE


@get("/console/why")
async def why(request: AnyRequest) -> HtmlResponse:
    worker = worker_of(request)
    user_id, typed, token = (request.query_params.get(name, "").strip() for name in ("reader", "item", "trace"))
    live = worker.current().live
    item_id, offered = live.catalogue.meant_by(request.query_params.get("item_id") or typed), None
    found = await worker.read(lambda db: find_lists(db, user_id, item_id, token))
    if item_id and not found.lists and live.catalogue.number(item_id) is None:  # What was typed is no id.
        offered, meant = await find_items(live, typed)
        if meant:
            item_id, offered = meant.id, None
            found = await worker.read(lambda db: find_lists(db, user_id, item_id, token))
    explained = found.explanation.traced if found.explanation else None
    client = explained.client if explained else None
    asks_sources = bool(
        user_id and item_id and offered is None and not (explained and explained.route in NAMING_PEOPLE)
    )
    listed = [item_id] if item_id else [entry["item_id"] for each in found.lists for entry in each.served]
    return render(
        request,
        "why",
        asked={"reader": user_id, "item": item_id, "typed": typed, "trace": token},
        found=found,
        offered=offered,
        titles=titles_of(worker, listed),
        asks_sources=asks_sources,
        proposals=await proposals(worker, user_id, item_id, client) if asks_sources else None,
        release=live.release,
        searched=LISTS_SEARCHED,
    )


HANDLERS = [why]
