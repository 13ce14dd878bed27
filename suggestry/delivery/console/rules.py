"""Check, preview and save a rule through a worker, which has the catalogue to try it on."""

from dataclasses import dataclass
from datetime import UTC, datetime

from msgspec.structs import replace

from suggestry.bundle.cards import Card
from suggestry.delivery.console.lookups import newest
from suggestry.delivery.lists import serve
from suggestry.delivery.worker import Worker
from suggestry.recommend.query import Query
from suggestry.recommend.responses import with_cards
from suggestry.recommend.rules.actions import Conditional, Pin, Rule
from suggestry.recommend.rules.rulebook import rulebook_of
from suggestry.recommend.rules.store import Version, save_rule
from suggestry.recommend.stages import Route

_LENGTH, _EXAMPLES = 10, 3
_LONG_AGO = datetime.fromtimestamp(0, UTC)


@dataclass(frozen=True)
class Preview:
    """What a rule would do to a client's list. It is made for no reader, and leaves no trace."""

    without: list[Card]
    with_rule: list[Card]
    matches: int | None
    """How many items meet the rule's condition, if it has one."""
    examples: list[Card]
    """The newest items that meet it."""
    is_pin_missing: bool
    """Whether the rule pins an item that the list cannot show."""


async def check_rule(worker: Worker, rule: Rule) -> None:
    """Raise `BadRuleError` unless the rule fits the site's items."""
    rulebook = await rulebook_of(worker.current().live, worker.transactions)
    await rulebook.check(rule, worker.clock())


async def put_rule(worker: Worker, rule_id: str, rule: Rule, who: str, seen: int | None = None) -> Version:
    await check_rule(worker, rule)
    return await worker.write(lambda db: save_rule(db, rule_id, rule, who, worker.clock(), seen))


async def preview_rule(worker: Worker, rule_id: str, rule: Rule, route: Route, client: str | None) -> Preview:
    """Serve the list without the rule and with it, whatever its period. The other saved rules apply to both."""

    async def listed(until: datetime | None) -> list[Card]:
        length = max(_LENGTH, rule.position if isinstance(rule, Pin) else 0)
        query = Query(length, client=client, traced=False, rules=((rule_id, replace(rule, since=None, until=until)),))
        return [each.resource for each in with_cards(await serve(worker, route, query)).recommendations]

    live = worker.current().live
    rulebook = await rulebook_of(live, worker.transactions)
    await rulebook.check(rule, worker.clock())
    without, with_rule = await listed(_LONG_AGO), await listed(None)
    if isinstance(rule, Conditional):
        met = await rulebook.items_meeting(rule.where, worker.clock())
        return Preview(without, with_rule, len(met), newest(live.catalogue, met, _EXAMPLES), False)
    pinned, shown = [str(rule.item_id)] if isinstance(rule, Pin) else [], [card.id for card in with_rule]
    is_missing = bool(pinned) and set(live.catalogue.works_of(pinned)).isdisjoint(live.catalogue.works_of(shown))
    return Preview(without, with_rule, None, [], is_missing)
