"""The lists that a reader makes: what they have saved, and whom they follow. Nothing is suggested, so none is traced.

A cursor names the last entry of its page, so the next page skips nothing when the reader removes some.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from suggestry.data.tables import ANYONE
from suggestry.delivery.portal.suggestions import Person, Suggestion, Suggestions, showing_of
from suggestry.delivery.worker import Worker
from suggestry.recommend.live.catalogue import UnknownItemError
from suggestry.recommend.query import BadCursorError, Query

_MUTUAL, _ONE_WAY = "You follow each other", "You follow them"


def saved_items(worker: Worker, query: Query, cursor: str | None) -> Suggestions:
    """A page of the reader's saved items, with the one that they last saved or otherwise endorsed first."""
    live, user_id, showing = worker.current().live, query.user_id or ANYONE, showing_of(query, None)
    saved = live.users.get(user_id).saved(live.release.reader(user_id))
    places = sorted(((opinion, item) for item, opinion in saved.items()), reverse=True)
    last = _place(cursor) if cursor else None

    def entries() -> Iterator[tuple[str, Suggestion]]:
        for opinion, item in (place for place in places if not last or place < last):
            with suppress(UnknownItemError):  # It has been taken down, or was never in the catalogue.
                found = worker.item(live.catalogue.id_and_card(item)[0])
                yield f"{opinion}.{item}", Suggestion.of(found, "Saved", showing)

    return _page(query, entries())


def followed_people(worker: Worker, query: Query, cursor: str | None) -> Suggestions:
    """A page of those whom the reader follows, in order of id."""
    people = worker.current().live.people
    if (user := people.number(query.user_id or ANYONE)) is None:
        return _page(query, ())
    followed = sorted((people.user_id(other), other) for other in people.follows[user].tolist())
    entries = (
        (name, Person(name, _MUTUAL if people.follows.has(other, user) else _ONE_WAY, is_followed=True))
        for name, other in followed
        if name > (cursor or "")
    )
    return _page(query, entries)


def _page(query: Query, entries: Iterable[tuple[str, Suggestion | Person]]) -> Suggestions:
    """The first page of the entries. Each comes with the cursor that the page has if that entry is its last."""
    found = list(islice(entries, query.limit + 1))
    next_cursor = found[-2][0] if len(found) > query.limit else None
    return Suggestions([entry for _, entry in found[: query.limit]], showing_of(query, None), next_cursor)


def _place(cursor: str) -> tuple[int, int]:
    opinion, _, item = cursor.partition(".")
    try:
        return int(opinion), int(item)
    except ValueError:
        raise BadCursorError("`cursor` is not that of an earlier page.") from None
