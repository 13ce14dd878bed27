"""Change the rules through a worker, which checks them against its catalogue."""

from typing import Any

from suggestry.delivery.worker import Worker
from suggestry.recommend.rules.actions import Rule
from suggestry.recommend.rules.rulebook import rulebook_of
from suggestry.recommend.rules.store import save_rule


async def check_rule(worker: Worker, rule: Rule) -> None:
    """Raise `BadRuleError` unless the rule fits the site's items."""
    rulebook = await rulebook_of(worker.current().live, worker.transactions)
    await rulebook.check(rule, worker.clock())


async def put_rule(worker: Worker, rule_id: str, rule: Rule, who: str, replacing: int | None = None) -> dict[str, Any]:
    await check_rule(worker, rule)
    return await worker.write(lambda db: save_rule(db, rule_id, rule, who, worker.clock(), replacing))
