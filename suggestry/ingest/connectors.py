"""Connectors, which are the places that data is polled from, and the cursor of what has been taken from them."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, select

from suggestry.site.home import Home
from suggestry.storage.bulk import replace_all
from suggestry.storage.schema import deliveries


class Connector(NamedTuple):
    name: str
    pending: Callable[[Home], Sequence[object]]
    """Lists what is waiting to be imported, as values that change whenever it does."""
    take: Callable[[Home], object]
    """Imports all that is waiting. It may return a dataclass of counts, with a list of `refusals` among them."""


def load_cursor(db: Connection, urls: Collection[str]) -> dict[str, str]:
    """The version that was imported of each of these URLs. One position for all would skip whatever arrives late."""
    return dict(db.execute(select(deliveries.c.url, deliveries.c.etag).where(deliveries.c.url.in_(urls))).all())


def advance_cursor(db: Connection, taken: Iterable[tuple[str, str, str | None]]) -> None:
    """Record each URL, its version and any problem with it, in the transaction that imports its rows."""
    replace_all(db, deliveries, [{"url": url, "etag": version, "problem": problem} for url, version, problem in taken])
