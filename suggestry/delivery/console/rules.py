"""Check and save a rule through a worker, which has the catalogue to try it on."""

from sqlalchemy import Connection

from suggestry.delivery.worker import Worker
from suggestry.recommend.rules.actions import Rule
from suggestry.recommend.rules.rulebook import rulebook_of
from suggestry.recommend.rules.store import Version, held_to, save_rule


async def check_rule(worker: Worker, rule: Rule) -> None:
    """Raise `BadRuleError` unless the rule fits the site's items and users."""
    rulebook = await rulebook_of(worker.current().live, worker.transactions)
    await rulebook.check(rule, worker.clock())


async def put_rule(
    worker: Worker, rule_id: str, rule: Rule, who: str, seen: int | None = None, family: str | None = None
) -> Version:
    """`family` is the clients that the editor is held to, if any."""

    def save(db: Connection) -> Version:
        with held_to(db, family, rule_id):
            return save_rule(db, rule_id, rule, who, worker.clock(), seen)

    await check_rule(worker, rule)
    return await worker.write(save)
