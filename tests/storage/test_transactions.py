"""Writes from the event loop, which share commits."""

import asyncio
import threading
from contextlib import closing

from sqlalchemy import event, select

from suggestry.storage.schema import unsubscribed
from suggestry.storage.transactions import Transactions


def insert(user_id, then=lambda: None):
    def work(db):
        db.execute(unsubscribed.insert(), {"user_id": user_id})
        then()
        return user_id

    return work


def stored(state):
    with state.read() as db:
        return set(db.scalars(select(unsubscribed.c.user_id)))


async def queue_up(transactions, works):
    """Start writes while the writer is busy with another, so that all of them wait together."""
    has_begun, may_end = threading.Event(), threading.Event()
    first = asyncio.create_task(transactions.write(lambda _: (has_begun.set(), may_end.wait())))
    await asyncio.to_thread(has_begun.wait)
    writes = [asyncio.create_task(transactions.write(work)) for work in works]
    await asyncio.sleep(0)
    may_end.set()
    await first
    return writes


def test_waiting_writes_share_commits_and_one_that_fails_takes_no_other_with_it(site):
    state, commits, users = site.home.state, [], [str(number) for number in range(20)]
    event.listen(state.database.engine, "commit", commits.append)
    works = [insert(user) for user in users]
    works.insert(3, insert("refused", then=lambda: 1 / 0))

    async def write_all():
        with closing(Transactions(state)) as transactions:
            return await asyncio.gather(*await queue_up(transactions, works), return_exceptions=True)

    results = asyncio.run(write_all())
    assert isinstance(results.pop(3), ZeroDivisionError)
    assert (results, stored(state), len(commits)) == (users, set(users), 3)


def test_a_write_that_is_cancelled_in_a_shared_transaction_is_not_stored(site):
    state, has_begun, may_end = site.home.state, threading.Event(), threading.Event()
    works = [insert("kept"), insert("cancelled"), insert("slow", then=lambda: (has_begun.set(), may_end.wait()))]

    async def write_all():
        with closing(Transactions(state)) as transactions:
            kept, cancelled, slow = await queue_up(transactions, works)
            await asyncio.to_thread(has_begun.wait)
            cancelled.cancel()
            await asyncio.wait([cancelled])
            may_end.set()
            return await kept, await slow

    assert asyncio.run(write_all()) == ("kept", "slow")
    assert stored(state) == {"kept", "slow"}
