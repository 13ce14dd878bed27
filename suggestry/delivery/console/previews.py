"""What a rule or an experiment's variant would do to a list, with warnings of likely slips.

A preview is made for no reader, and leaves no trace.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Literal

import msgspec

from suggestry.analytics.experiments.assignment import Treatment, adopted_treatments
from suggestry.analytics.experiments.definition import Experiment
from suggestry.bundle.cards import Card
from suggestry.delivery.console.lookups import card_of, newest
from suggestry.delivery.console.rules import check_rule
from suggestry.delivery.lists import request_to_inspect, serve
from suggestry.delivery.worker import Worker
from suggestry.recommend import routes
from suggestry.recommend.query import Query
from suggestry.recommend.responses import with_cards
from suggestry.recommend.rules.actions import Conditional, Pin, Rule
from suggestry.recommend.rules.rulebook import rulebook_of
from suggestry.recommend.stages import Route

ListName = Literal["recommendations", "read-next", "related", "popular", "trending", "latest"]
_ROUTES: dict[ListName, Route] = {
    "recommendations": routes.VISIT,
    "read-next": routes.VISIT,
    "related": routes.RELATED,
    "popular": routes.POPULAR,
    "trending": routes.TRENDING,
    "latest": routes.LATEST,
}
_LENGTH, _EXAMPLES = 10, 3
_LONG_AGO = datetime.fromtimestamp(0, UTC)


@dataclass
class Preview:
    """The top of a client's list, before and after a change."""

    before: list[Card]
    after: list[Card]
    under: Card | None
    """The article that the list stands under, if it is such a list."""
    warnings: list[str] = field(default_factory=list)
    matches: int | None = None
    """How many items meet the rule's condition, if it has one."""
    examples: list[Card] = field(default_factory=list)
    """The newest items that meet it."""


async def preview_rule(worker: Worker, rule_id: str, rule: Rule, shown: ListName, client: str | None) -> Preview:
    """Serve the list without the rule and with it, whatever its period and its readers. Other rules apply to both."""
    await check_rule(worker, rule)
    query, under = await _query(worker, shown, client, rule.position if isinstance(rule, Pin) else 0)

    async def listed(until: datetime | None) -> list[Card]:
        tried = msgspec.structs.replace(rule, readers=None, since=None, until=until)
        return await _cards(worker, _ROUTES[shown], replace(query, rules=((rule_id, tried),)))

    return await _checked(worker, Preview(await listed(_LONG_AGO), await listed(None), under), [rule], client)


async def preview_variants(worker: Worker, experiment: Experiment, shown: ListName) -> dict[str, Preview]:
    """Each variant's list, beside the one that the client has now."""
    client, route, settings = experiment.client, _ROUTES[shown], worker.current().live.release.settings
    adopted = await worker.read(lambda db: adopted_treatments(db, settings))
    usual = adopted.get(client) or Treatment(settings.client(client))
    query, under = await _query(worker, shown, client)
    before, previews = await _cards(worker, route, query), {}
    for name, variant in experiment.variants.items():
        after = await _cards(worker, route, query, usual.with_variant(variant, f"{name}/"))
        rules = (rule for _, rule in variant.named_rules())
        previews[name] = await _checked(worker, Preview(before, after, under), rules, client)
    return previews


async def why_pin_cannot_show(worker: Worker, pin: Pin, client: str | None) -> str | None:
    """What keeps a pin's article out of a client's lists now, as a sentence. None if nothing does."""
    request = await request_to_inspect(worker, Query(client=client))
    live, item_id = request.live, str(pin.item_id)
    if not card_of(live.catalogue, item_id):
        return "It is unknown or hidden."
    (item,) = live.catalogue.works_of([item_id])
    if live.catalogue.facts.published[item] > request.now:
        return "It is not published yet."
    if not live.eligibility.mask(request.filters, request.now)[item]:
        return "It is older than the site's lists allow."
    return None if pin.readers or request.eligible[item] else "Another rule keeps it out of a visitor's list."


async def _query(worker: Worker, shown: ListName, client: str | None, least: int = 0) -> tuple[Query, Card | None]:
    """The request for a list, and any article that it stands under, which is the client's most read."""
    query = Query(max(_LENGTH, least), client=client, traced=False)
    if shown in ("read-next", "related") and (most_read := await _cards(worker, routes.POPULAR, query)):
        return replace(query, item_ids=[most_read[0].id], is_under_article=True), most_read[0]
    return query, None


async def _cards(worker: Worker, route: Route, query: Query, treatment: Treatment | None = None) -> list[Card]:
    served = await serve(worker, route, query, treatment=treatment)
    return [each.resource for each in with_cards(served).recommendations]


async def _checked(worker: Worker, preview: Preview, rules: Iterable[Rule], client: str | None) -> Preview:
    """The preview, with its warnings and with what the rules match."""
    live = worker.current().live
    if preview.before and not preview.after:
        preview.warnings.append("This leaves the list empty.")
    for rule in rules:
        if isinstance(rule, Conditional):
            met = await (await rulebook_of(live, worker.transactions)).items_meeting(rule.where, worker.clock())
            preview.matches, preview.examples = len(met), newest(live.catalogue, met, _EXAMPLES)
            if not preview.matches:
                preview.warnings.append("No article matches. Check the spelling and the capitals.")
        elif isinstance(rule, Pin) and (reason := await why_pin_cannot_show(worker, rule, client)):
            preview.warnings.append(f"This list cannot show the article now. {reason}")
    return preview
