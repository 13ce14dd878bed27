"""Whether a site's items are its whole catalogue, so that no other id may be served."""

import polars as pl

_A_PAGE = 10


def has_catalogue(items: pl.DataFrame, read: pl.Series, imported_rows: int = 0) -> bool:
    """Whether the items table is the site's whole catalogue.

    `read` has an item's id once for each time that it was read. `imported_rows` is the size of the largest file of
    items. An imported file counts as a catalogue, unless it only hides items. Items sent one by one through the API
    count once they cover most ids, or once there are ten and they cover most of the reading.

    A file is a catalogue, unless it only takes items down. Items that were put one by one are a catalogue once they
    are most of the ids, or fill a page and have most of the reading. Until then they only describe a few of the ids.

    >>> has_catalogue(pl.DataFrame({"item_id": ["a"], "hidden": False}), pl.Series(["a", "a", "a", "b"]))
    False
    """
    hidden = int(items["hidden"].sum())
    if not (visible := items.height - hidden):
        return False
    if imported_rows > hidden:
        return True
    others = unlisted(read, items["item_id"])
    return visible > others.n_unique() or (visible >= _A_PAGE and 2 * len(others) < len(read))


def unlisted(ids: pl.Series, listed: pl.Series) -> pl.Series:
    return ids.filter(~ids.is_in(listed.implode()))


def known_ids(items: pl.DataFrame) -> pl.Series:
    """The ids whose events count for an item: its own, and its `canonical_id`."""
    return pl.concat([items["item_id"], items["canonical_id"].drop_nulls()])


def describe_unlisted(events: int, ids: int) -> str:
    """
    >>> describe_unlisted(1200, 1).partition(".")[0]
    'The items table lacks 1 id, with 1,200 events'
    """
    return (
        f"The items table lacks {ids:,} id{'s' * (ids != 1)}, with {events:,} event{'s' * (events != 1)}. "
        "The events are kept, but an id is not recommended until its item arrives."
    )
