"""The running totals: each day's lists and feedback by client, by source and by item."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from typing import Literal

import polars as pl
from sqlalchemy import Connection, func, literal_column, select

from suggestry.analytics.clients import configured_clients
from suggestry.core.text import key_of
from suggestry.storage.schema import running_totals
from suggestry.storage.statements import insert_rows

Dimension = Literal["client", "source", "item"]
MEASURES = ("lists", "fallbacks", "served", "clicks", "saves")
"""Only a client has the first two, since a list has many sources and items."""
ITEM_DAYS = 90
"""For how long items' totals are kept. Those of clients and sources are few, and stay."""
OTHER_CLIENTS = "(other)"
"""The row of the clients for which a day has no room. Anyone with a browser's key can make clients up."""

_CLIENTS_A_DAY, _ESTABLISHED_CLIENTS, _ESTABLISHING_DAYS = 100, 100, 30

_TOTALS = running_totals.c
_BY_DAY = pl.Schema({"day": pl.Int32, "name": pl.String} | dict.fromkeys(MEASURES, pl.Int64))


class Increments:
    """What is about to be added to the totals. A day is the number of days since 1970."""

    def __init__(self) -> None:
        self._counts: dict[tuple[Dimension, int], dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))

    def of(self, dimension: Dimension, day: int, measure: str) -> Counter[str]:
        """By the name of a client, a source or an item."""
        return self._counts[dimension, day][measure]

    def save(self, db: Connection, clients: Collection[str]) -> None:
        """`clients` are those in the settings."""
        for (dimension, day), counts in self._counts.items():
            if dimension == "client":
                for name in _clients_without_room(db, day, set[str]().union(*counts.values()), clients):
                    for by_name in counts.values():
                        folded = by_name.pop(name, 0)
                        by_name[OTHER_CLIENTS] += folded
        sums = ", ".join(f"{each} = running_totals.{each} + excluded.{each}" for each in MEASURES)
        insert_rows(db, running_totals, _TOTALS.keys(), [*self._rows()], f"(dimension, day, key) DO UPDATE SET {sums}")

    def _rows(self) -> Iterable[tuple[object, ...]]:
        for (dimension, day), counts in self._counts.items():
            measures = [counts[each] for each in MEASURES]
            for name in set[str]().union(*measures):
                yield dimension, day, key_of(name) >> 1, name, *[each.get(name, 0) for each in measures]


def _clients_without_room(db: Connection, day: int, names: set[str], in_settings: Collection[str]) -> list[str]:
    """A full day still takes configured and established clients. It stays full, so a click goes where its list went."""
    unnamed = {"", OTHER_CLIENTS}
    clients = select(_TOTALS.name).filter_by(dimension="client").where(_TOTALS.name.not_in(unnamed))
    present = set(db.scalars(clients.filter_by(day=day)))
    new, room = names - present - unnamed, max(_CLIENTS_A_DAY - len(present), 0)
    if len(new) <= room:
        return []
    # By days before lists, so that no flood outranks a small client that was there first.
    earlier = clients.where(_TOTALS.day.between(day - _ESTABLISHING_DAYS, day - 1)).group_by(_TOTALS.name)
    ranked = earlier.order_by(func.count().desc(), func.sum(_TOTALS.lists).desc(), _TOTALS.name)
    established = set(db.scalars(ranked.limit(_ESTABLISHED_CLIENTS)))
    return sorted(new - established - configured_clients(db, in_settings))[room:]


def totals_by_day(db: Connection, dimension: Dimension, days: range) -> pl.DataFrame:
    """One row for each `day` and `name` that had a list. The lists of no client have the empty name."""
    query = select(*(_TOTALS[name] for name in _BY_DAY)).filter_by(dimension=dimension)
    rows = db.execute(query.where(_TOTALS.day >= days.start, _TOTALS.day < days.stop))
    return pl.DataFrame(map(tuple, rows), _BY_DAY, orient="row").cast({"day": pl.Date})


def most_clicked(db: Connection, days: range, most: int) -> list[tuple[str, int, int, int]]:
    """The id of each of the most clicked items, and how often it was served, clicked and saved."""
    of_items = select(_TOTALS.key).filter_by(dimension="item").group_by(_TOTALS.key)
    # With a literal, so that both databases see that the index of clicked rows will do.
    clicked = of_items.where(_TOTALS.day >= days.start, _TOTALS.day < days.stop, _TOTALS.clicks > literal_column("0"))
    keys = db.scalars(clicked.order_by(func.sum(_TOTALS.clicks).desc(), _TOTALS.key).limit(most)).all()
    sums = (func.sum(_TOTALS[name]) for name in ("served", "clicks", "saves"))
    query = of_items.add_columns(func.min(_TOTALS.name), *sums).where(_TOTALS.day.in_(days), _TOTALS.key.in_(keys))
    found = {
        key: (name, int(served), int(clicks), int(saves)) for key, name, served, clicks, saves in db.execute(query)
    }
    return [found[key] for key in keys]


def clear_feedback(db: Connection, first_day: int) -> None:
    answered = (_TOTALS.clicks > 0) | (_TOTALS.saves > 0)
    db.execute(running_totals.update().where(_TOTALS.day >= first_day, answered).values(clicks=0, saves=0))


def drop_old_items(db: Connection, today: int) -> None:
    db.execute(running_totals.delete().where(_TOTALS.dimension == "item", _TOTALS.day < today - ITEM_DAYS))
