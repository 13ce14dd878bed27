"""Write the digests that are due to a file, for a sender of the site's own."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import polars as pl
from more_itertools import chunked
from sqlalchemy import Row

from suggestry.core.formats import format_of, write_file
from suggestry.core.times import DAY
from suggestry.data.filters import filter_users
from suggestry.data.tables import ITEMS, USERS
from suggestry.delivery.mail import ledger
from suggestry.delivery.mail.digests import Mailing, delivery_events
from suggestry.delivery.mail.ledger import DigestOutcome
from suggestry.delivery.mail.recipients import recipients
from suggestry.delivery.portal.links import ErasedReaderError, Links
from suggestry.delivery.portal.suggestions import Suggestions
from suggestry.delivery.worker import Worker
from suggestry.ingest.current import current_rows
from suggestry.ingest.posts.writing import PostedEvent
from suggestry.recommend.responses import with_cards
from suggestry.recommend.rules.readers import parse_readers, who_meet
from suggestry.site.home import Home
from suggestry.site.settings.mail import CLIENT

_CARD = ("url", "image", "authors", "tags", "categories", "source", "language", "published")
_COLUMNS = pl.Schema(
    {"user_id": pl.String(), "item_id": pl.String(), "rank": pl.Int32(), "title": pl.String(), "link": pl.String()}
    | {name: ITEMS.schema[name] for name in _CARD}
    | dict.fromkeys(("metadata", "reason", "trace_token", "portal_url", "unsubscribe_url"), pl.String())
)
_READERS_AT_A_TIME = 200

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Digest:
    user_id: str
    rows: list[dict[str, Any]]
    events: list[PostedEvent]


async def export_digests(
    home: Home, path: Path, readers: str | None = None, client: str = CLIENT
) -> Counter[DigestOutcome]:
    """The digests count as sent once the file is whole. If it cannot be written, they stay due.

    They are for the users who meet the condition `readers` or, without one, for those who have an address.
    """
    format_of(path)
    with closing(Worker(home)) as worker:
        mailing, digests = Mailing(worker, Links.of(home), client=client), []
        mailing.warn_of_plain_links()
        outcomes = await asyncio.to_thread(_skip_reasons, mailing, readers)
        for user_id in [each for each, reason in outcomes.items() if not reason]:
            try:
                if (suggestions := await mailing.suggest(user_id)).articles:
                    digests.append(_Digest(user_id, list(_rows(mailing, suggestions)), delivery_events(suggestions)))
                else:
                    outcomes[user_id] = DigestOutcome.NOTHING_TO_SUGGEST
            except ErasedReaderError:
                outcomes[user_id] = DigestOutcome.UNSUBSCRIBED
            mailing.unsent.pop(user_id)
        for written in chunked(_write(mailing, digests, path, outcomes), _READERS_AT_A_TIME):
            with home.state.write() as db:
                for digest in written:
                    ledger.confirm(db, digest.user_id)
            await mailing.record({digest.user_id: digest.events for digest in written})
    return Counter(reason or DigestOutcome.SENT for reason in outcomes.values())


def _skip_reasons(mailing: Mailing, readers: str | None) -> dict[str, DigestOutcome | None]:
    home = mailing.worker.home
    if readers is None:
        return {user_id: mailing.skip_reason(user_id, address) for user_id, address in recipients(home, ()).items()}
    with home.lock():
        users = filter_users(current_rows(home, USERS))
    now, days = mailing.worker.clock(), mailing.settings.min_days_between
    user_ids = users["user_id"].filter(who_meet(parse_readers(readers), users.drop("user_id"), now))
    with home.state.read() as db:
        return {user_id: ledger.skip_reason(db, user_id, now, days) for user_id in user_ids}


def _rows(mailing: Mailing, suggestions: Suggestions) -> Iterator[dict[str, Any]]:
    links = mailing.links.for_reader(user_id := suggestions.showing.user_id)
    own = {"user_id": user_id, "portal_url": links.portal_from_mail, "unsubscribe_url": links.unsubscribe}
    cards = {each.resource.id: each.resource for each in with_cards(mailing.unsent[user_id]).recommendations}
    for rank, each in enumerate(suggestions.articles, 1):
        card = cards[each.article.id]
        yield own | {
            "item_id": card.id,
            "rank": rank,
            "title": each.article.title,
            "link": links.to_item(each.showing),
            **{name: getattr(card, name) for name in _CARD},
            "metadata": msgspec.json.encode(card.metadata).decode(),
            "reason": each.reason,
            "trace_token": each.showing.trace_token,
        }


def _write(
    mailing: Mailing, digests: list[_Digest], path: Path, outcomes: dict[str, DigestOutcome | None]
) -> list[_Digest]:
    """Claim the digests, and write those that no other run has claimed meanwhile. Notes the others in `outcomes`."""
    now, days = mailing.worker.clock(), mailing.settings.min_days_between
    earlier: dict[str, Row[Any] | None] = {}
    try:
        for chunk in chunked(digests, _READERS_AT_A_TIME):
            with mailing.state.write() as db:
                before = {each.user_id: ledger.last_digest(db, each.user_id) for each in chunk}
                for each in chunk:
                    item_ids = [row["item_id"] for row in each.rows]
                    outcomes[each.user_id] = ledger.claim(db, each.user_id, item_ids, now, days)
            earlier |= {user_id: last for user_id, last in before.items() if not outcomes[user_id]}
        claimed = [each for each in digests if each.user_id in earlier]
        if path.is_file() and time.time() - path.stat().st_mtime < days * DAY:
            kept = path.rename(path.with_name(f"before-{time.time_ns()}-{path.name}"))
            logger.warning("The earlier file may have digests that you have yet to send, so it is kept as %s.", kept)
        write_file(pl.DataFrame([row for each in claimed for row in each.rows], _COLUMNS), path)
    except BaseException:
        with mailing.state.write() as db:
            for user_id, last in earlier.items():
                ledger.release_claim(db, user_id, last)
        raise
    return claimed
