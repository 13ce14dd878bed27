"""What an editor looks up: items by their titles, the values that columns have, and clients."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl
from anyascii import anyascii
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
_MOST_FOUND, _MOST_VALUES, _LONGEST_VALUE = 8, 200, 100
_IN_ASCII = {each: anyascii(each).lower() for each in map(chr, [*range(0xDF, 0x250), *range(0x2010, 0x2020)])}
"""Latin letters such as ł and ß, which have no accent to take off, and dashes and quotation marks."""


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


class FoundItems(NamedTuple):
    cards: list[Card]
    meant: Card | None
    """The one that is plainly meant: the only one found, or the only one with the whole title that was typed."""


async def find_items(live: LiveState, typed: str) -> FoundItems:
    """The item with this id or URL, or else the newest items whose titles have every word, exact titles first.

    It scans the titles and not the search index, which knows no parts of words and no item before it is published.
    """
    catalogue, changed = live.catalogue, live.catalogue.changed_items()
    if card := card_of(catalogue, typed.strip()):
        return FoundItems([card], card)
    plain: str = pl.select(_plain(pl.lit(typed))).item()
    if not (words := plain.split()[:_MOST_WORDS]):
        return FoundItems([], None)

    def scan() -> pl.DataFrame:
        released = pl.DataFrame(live.release.parts["items"].select(["title"])).with_row_index()
        put = pl.DataFrame([(number, item["title"]) for number, item in changed.items()], released.schema, orient="row")
        titles = pl.concat([released.join(put, "index", "anti"), put]).with_columns(_plain(pl.col("title")))
        return titles.filter(pl.col("title").str.contains(word, literal=True) for word in words)

    found = (await asyncio.to_thread(scan)).cast({"index": pl.Int32})
    whole, partly = (
        newest(catalogue, rows["index"].to_numpy(), _MOST_FOUND)
        for rows in (found.filter(title=plain), found.remove(title=plain))
    )
    best = whole or partly
    return FoundItems([*whole, *partly][:_MOST_FOUND], best[0] if len(best) == 1 else None)


def _plain(text: pl.Expr) -> pl.Expr:
    """Text in lower case, without accents, curly quotes or runs of spaces."""
    unaccented = text.str.normalize("NFKD").str.to_lowercase().str.replace_all(r"\p{Mn}", "")
    return unaccented.str.replace_many(_IN_ASCII).str.replace_all(r"\s+", " ").str.strip_chars()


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
