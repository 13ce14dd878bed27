"""What an editor looks up to write a rule: items by their titles, the values that columns have, and clients."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterable

import msgspec
import numpy as np
import polars as pl
from sqlalchemy import Connection, select

from suggestry.analytics.running_totals import configured_clients
from suggestry.bundle.cards import Card
from suggestry.core.arrays import Indices
from suggestry.delivery.worker import Worker
from suggestry.recommend.live.catalogue import Catalogue, UnknownItemError
from suggestry.recommend.live.state import LiveState
from suggestry.recommend.rules.actions import CAPPED_COLUMNS
from suggestry.storage.schema import traces

_MOST_WORDS, _ITEMS_SAMPLED, _TRACES_SAMPLED = 20, 2_000, 5_000
_MOST_VALUES, _LONGEST_VALUE = 200, 100


def card_of(catalogue: Catalogue, item_id: str) -> Card | None:
    """An item's card, or None if the item is unknown or hidden."""
    try:
        return Card.of(catalogue.item(catalogue.visible(item_id)))
    except UnknownItemError:
        return None


def newest(catalogue: Catalogue, among: Indices, most: int) -> list[Card]:
    """Of the items with these numbers, the newest that a list could show."""
    among = among[catalogue.facts.recommendable[among]]
    return _cards(catalogue, among[np.argsort(-catalogue.facts.appeared[among], kind="stable")[:most]].tolist())


async def find_items(live: LiveState, typed: str, most: int) -> list[Card]:
    """The item with this id or URL, or else the newest whose titles have all of these words.

    It scans the titles and not the search index, which knows no parts of words and no item before it is published.
    """
    catalogue, words = live.catalogue, typed.lower().split()[:_MOST_WORDS]
    if not words:
        return []
    if card := card_of(catalogue, typed.strip()):
        return [card]
    changed = catalogue.changed_items()

    def scan() -> list[int]:
        titles = pl.DataFrame(live.release.parts["items"].select(["title"])).with_row_index()
        found = titles.filter(pl.col("title").str.to_lowercase().str.contains(word, literal=True) for word in words)
        put = [number for number, item in changed.items() if all(w in (item["title"] or "").lower() for w in words)]
        return [*(number for number in found["index"] if number not in changed), *put]

    return newest(catalogue, np.array(await asyncio.to_thread(scan), np.int32), most)


def common_values(catalogue: Catalogue) -> dict[str, list[str]]:
    """By column, the site's own included, the values that the newest items have most often."""
    counts = defaultdict[str, Counter[str]](Counter)
    latest = catalogue.newest_first
    for card in _cards(catalogue, latest[catalogue.facts.recommendable[latest]][:_ITEMS_SAMPLED].tolist()):
        for column, found in ({name: getattr(card, name) for name in CAPPED_COLUMNS} | card.metadata).items():
            values = [found] if isinstance(found, str) else found or ()
            counts[column].update(each for each in values if len(each) <= _LONGEST_VALUE)
    return {column: sorted(dict(each.most_common(_MOST_VALUES))) for column, each in counts.items()}


async def known_clients(worker: Worker) -> list[str]:
    """The clients that the settings or a rule names, or that have asked for a list lately."""
    in_settings = worker.current().live.release.settings.clients

    def recorded(db: Connection) -> set[str | None]:
        lately = select(traces.c.client).order_by(traces.c.id.desc()).limit(_TRACES_SAMPLED)
        return {*db.scalars(lately), *configured_clients(db, in_settings)}

    return sorted(filter(None, await worker.read(recorded)))


def _cards(catalogue: Catalogue, numbers: Iterable[int]) -> list[Card]:
    return [msgspec.json.decode(catalogue.id_and_card(number)[1], type=Card) for number in numbers]
