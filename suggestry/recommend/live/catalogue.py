"""The release's items, with every change since."""

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np
import polars as pl

from suggestry.bundle.cards import Card
from suggestry.bundle.release import Item, Release
from suggestry.core.arrays import Indices, with_room
from suggestry.core.errors import SuggestryError
from suggestry.core.text import key_of
from suggestry.data.snapshot import SHOWABLE
from suggestry.data.tables import ITEMS, METADATA_PREFIX
from suggestry.data.urls import is_url
from suggestry.ranking.facts import ItemFacts, facts_of, language_keys
from suggestry.recommend.live.pages import LivePages
from suggestry.search.likeness import TermIndex, headline_codes
from suggestry.search.new_items import FreshIndex
from suggestry.search.terms import SEARCHED, item_terms
from suggestry.search.titles import Title, title_of

_HEADLINE = ("title", "tags")
_WEB_ADDRESS = r"(?i)^(https?:|[^:/?#]*[/?#]|[^:]+$)"
"""An http(s) URL, or a relative one."""
_LINKABLE = ((pl.col("title") != "") & pl.col("url").str.contains(_WEB_ADDRESS)).fill_null(False)
_MOST_UNLISTED = 50_000
_FEWEST_READERS = 3
"""Where there is no catalogue, a new id is taken for an item once this many have read it."""


class _Language(msgspec.Struct):
    language: str | None = None


_decode_language = msgspec.json.Decoder(_Language).decode


class UnknownItemError(SuggestryError):
    def __init__(self) -> None:
        super().__init__("There is no such item.")


class Catalogue:
    """Every item, by number. An item that the release does not have gets the next number."""

    def __init__(self, release: Release) -> None:
        self._release = release
        self._numbers: dict[str, int] = {}
        self._new_by_key: dict[int, int] = {}
        self._readers: dict[int, set[int]] = defaultdict(set)
        """The readers of each new id that still has too few to be listed."""
        self._unlisted_works: dict[str, int] = {}
        """The work of each `canonical_id` that was no item's id when it was first given."""
        self._changed: dict[int, Item] = {}
        self._unlisted = 0
        """How many of the changed items are not listed."""
        self._make_caches()
        # The release's own `recommendable` leaves out the archive, which search may show. `Eligibility` sees to age.
        showable = pl.DataFrame(release.parts["items"].select(["listed", "hidden", "work"])).select(SHOWABLE)
        self.facts = ItemFacts(pl.DataFrame(release.parts["facts"]).with_columns(recommendable=showable.to_series()))
        links = pl.DataFrame(release.parts["items"].select(["title", "url"]))
        self.linkable = links.select(_LINKABLE).to_series().to_numpy(writable=True)
        """For each record, whether a page can show it as a link."""
        self._pages = LivePages(release)
        records = pl.DataFrame(release.parts["items"].select(["hidden", "work", "language"])).with_row_index()
        records = records.filter(~pl.col("hidden"), pl.col("work") != pl.col("index"), pl.col("language").is_not_null())
        self._translations: dict[int, set[int]] = defaultdict(set)
        """Each work's other visible records that have a language."""
        for record, work in records.select("index", "work").iter_rows():
            self._translations[work].add(record)
        self.revision = 0
        """A count of the changes to items."""
        self._journal = deque[int](maxlen=1_000)
        self.fresh = FreshIndex()
        self._by_age, self._redated = np.argsort(-self.facts.appeared, kind="stable").astype(np.int32), set[int]()
        self.headlines = TermIndex(release.headlines.offsets, release.headlines.values, self._by_age[::-1])
        self.written_by: dict[str, set[int]] = defaultdict(set)
        """The changed items of each author."""

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not callable(value)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._make_caches()

    def _make_caches(self) -> None:
        release, cache = self._release, lru_cache(maxsize=50_000)
        self._in_release = cache(lambda number: (release.item_ids.text(number), release.cards[number]))
        self._released_number = cache(release.item_ids.find)
        self._quotable_title = cache(release.quotable_title)
        self._released_title = cache(lambda number: title_of(release.titles.text(number)))

    @property
    def room(self) -> int:
        """The length of the arrays by item, which is more than any item's number."""
        return len(self.facts.work)

    @property
    def newest_first(self) -> Indices:
        """All items, by when they appeared. Those with no time come last."""
        if self._redated:
            ages, moved, self._redated = -self.facts.appeared, np.fromiter(self._redated, np.int32), set()
            kept, moved = self._by_age[~np.isin(self._by_age, moved)], moved[np.lexsort((-moved, ages[moved]))]
            self._by_age = np.insert(kept, ages[kept].searchsorted(ages[moved]), moved)
        return self._by_age

    def title(self, number: int) -> Title:
        item = self._changed.get(number)
        return title_of(item["title"] or "") if item else self._released_title(number)

    def has_room_for(self, item_id: str) -> bool:
        """Whether to follow an id's events. Junk ids can be endless, and the next build has their events anyway."""
        return self._unlisted < _MOST_UNLISTED or self.number(item_id) is not None

    def number(self, item_id: str) -> int | None:
        number = self._numbers.get(item_id)
        return self._released_number(item_id) if number is None else number

    def meant_by(self, item_id: str) -> str:
        """The id of the item that this is the URL of, or else the id as it is."""
        if not is_url(item_id):
            return item_id
        number = self.number(item_id) if self._release.settings.only_listed else None
        return item_id if number is not None and self.facts.recommendable[number] else self._pages.item_id(item_id)

    def translations(self, works: Iterable[int] | None, languages: Sequence[str]) -> Indices:
        """The records in one of these languages that could stand in for these works, or for any."""
        found = self._translations.values() if works is None else (self._translations.get(each, ()) for each in works)
        records = np.array(sorted(record for each in found for record in each), np.int32)
        return records[self.facts.groups["language"].has_any(records, language_keys(languages))]

    def found_as(self, records: Indices) -> Indices:
        """For search hits: the work of each visible translation, and any other record as it is."""
        works = self.facts.work[records]
        pairs = zip(records.tolist(), works.tolist(), strict=True)
        return np.where([record in self._translations.get(work, ()) for record, work in pairs], works, records)

    @property
    def has_links(self) -> bool:
        return bool(self.linkable.item(self.linkable.argmax()))  # Unlike `any`, it stops at the first.

    @property
    def has_translations(self) -> bool:
        return bool(self._translations)

    def key(self, number: int) -> int:
        return key_of(self.id_and_card(number)[0])

    def with_keys(self, keys: Iterable[int]) -> set[int]:
        """The works of the items that have these keys."""
        wanted, rows_with_code = set(keys), self._release.item_ids.rows_with_code
        released = {row for key in wanted for row in rows_with_code(key % 2**32) if self.key(row) == key}
        new = {self._new_by_key[key] for key in wanted if key in self._new_by_key}
        return {self.facts.work.item(each) for each in released | new}

    def admit(self, item_id: str, moment: float) -> int:
        """The item's number. An unknown id gets a new one."""
        if (number := self.number(item_id)) is None:
            number = self._numbers[item_id] = len(self._release.item_ids) + len(self._numbers)
            self._new_by_key[key_of(item_id)] = number
            self._pages.note_unmatched(item_id, number)
            known = {
                "item_id": item_id,
                "hidden": False,
                "listed": False,
                "work": self._unlisted_works.get(item_id, number),
                "appeared": datetime.fromtimestamp(moment, UTC),
            }
            self._store(number, dict.fromkeys([*ITEMS.columns, "metadata"]) | known)
        return number

    def count_reader(self, number: int, user: int, *, likes: bool) -> None:
        if self._release.settings.only_listed or not self.is_new(number) or self._changed[number]["listed"]:
            return
        readers = self._readers[number]
        (readers.add if likes else readers.discard)(user)
        if len(readers) >= _FEWEST_READERS:
            del self._readers[number]
            self._store(number, self._changed[number] | {"listed": True})

    def update(self, item_id: str, columns: dict[str, Any], moment: float) -> None:
        """Any column but `hidden` lists the item, unless the columns say that it is not `listed`."""
        number = self.admit(item_id, moment)
        before = self.item(number)
        own = {
            name.removeprefix(METADATA_PREFIX): value
            for name, value in columns.items()
            if name.startswith(METADATA_PREFIX)
        }
        item = before | {name: value for name, value in columns.items() if name in ITEMS.columns}
        item["listed"] = columns.get("listed", item["listed"] or bool(columns.keys() - {"hidden"}))
        item["metadata"] = msgspec.json.encode(msgspec.json.decode(before["metadata"] or "{}") | own)
        if columns.get("published"):
            item["published"] = item["appeared"] = datetime.fromisoformat(columns["published"])
        if item["canonical_id"] != before["canonical_id"]:
            item["work"] = self._work_called(item["canonical_id"], number) if item["canonical_id"] else number
        for author in item["author_ids"] or ():
            self.written_by[author].add(item["work"])
        if any(item[name] != before[name] for name in SEARCHED):
            self.fresh.put(number, item_terms(item, _HEADLINE), item_terms(item))
            self.headlines.put(number, headline_codes(item))
        if before["work"] != number:  # Its work may gain or lose a language.
            self._translations.get(before["work"], set()).discard(number)
            self._note_change(before["work"])
        self._store(number, item)
        if item["work"] != number and item["language"] and not item["hidden"]:
            self._translations[item["work"]].add(number)
            self._note_change(item["work"])
        for read_early in self._pages.put(item_id, item["url"], number, hidden=item["hidden"]):
            self._store(read_early, self.item(read_early) | {"work": item["work"]})

    def forget_author(self, user_id: str, works: Iterable[int], moment: float) -> None:
        """Remove a user from items' `author_ids`. `works` are the items that the release says they wrote."""
        theirs = np.isin(
            self.facts.work[: len(self._release.item_ids) + len(self._numbers)],
            [*works, *self.written_by.get(user_id, ())],
        )
        for item in map(self.item, np.flatnonzero(theirs).tolist()):
            if user_id in (authors := item["author_ids"] or ()):
                self.update(item["item_id"], {"author_ids": [each for each in authors if each != user_id]}, moment)
        self.written_by.pop(user_id, None)

    def changed_items(self) -> dict[int, Item]:
        """A copy of the items that differ from the release's, by number."""
        return dict(self._changed)

    def item(self, number: int) -> Item:
        return self._changed.get(number) or self._release.item(number)

    def visible(self, item_id: str) -> int:
        """The number of an item that may be looked at."""
        if (number := self.number(self.meant_by(item_id))) is not None:
            if self.facts.recommendable.item(number):  # This spares most requests the reading of whole rows.
                return number
            record, work = self.item(number), self.item(int(self.facts.work[number]))
            if work["listed"] and not (record["hidden"] or work["hidden"]):
                return number
        raise UnknownItemError

    def works_of(self, item_ids: Iterable[str]) -> list[int]:
        """For each id that is known, the item that stands for its work."""
        numbers = map(self.number, map(self.meant_by, item_ids))
        return [self.facts.work.item(number) for number in numbers if number is not None]

    def numbered(self, hits: Iterable[tuple[str, float]]) -> dict[int, float]:
        """Search hits' scores by their items' numbers, in the same order. Unknown ids are left out."""
        return {number: score for item_id, score in hits if (number := self.number(item_id)) is not None}

    def changed_since(self, revision: int) -> Indices | None:
        """The items that have changed since a revision, or None if there have been too many changes to say."""
        count = self.revision - revision
        return np.fromiter(reversed(self._journal), np.int32, count) if count <= len(self._journal) else None

    def is_new(self, number: int) -> bool:
        return number >= len(self._release.item_ids)

    def id_and_card(self, number: int) -> tuple[str, bytes]:
        """An item's id, and its card as JSON."""
        item = self._changed.get(number)
        return (item["item_id"], item["card"]) if item else self._in_release(number)

    def language(self, item_id: str) -> str | None:
        """The language of the very record that an id or a URL means, which may be a translation."""
        number = self.number(self.meant_by(item_id))
        return None if number is None else _decode_language(self.id_and_card(number)[1]).language

    def quotable_title(self, number: int) -> str | None:
        if item := self._changed.get(number):
            return None if item["hidden"] else item["title"]
        return self._quotable_title(number)

    def _work_called(self, canonical_id: str, record: int) -> int:
        known = self.number(canonical_id)
        known = self._release.first_record_of(canonical_id) if known is None else known
        if known is None:
            return self._unlisted_works.setdefault(canonical_id, record)
        work = record if known == record else int(self.facts.work[known])
        if work != record and not (unlisted := self.item(work))["listed"] and not unlisted["hidden"]:
            self._store(work, unlisted | {"work": record})  # Only events have named it, so the record stands for it.
            return record
        return work

    def _store(self, number: int, item: Item) -> None:
        self._unlisted += (not item["listed"]) - (number in self._changed and not self._changed[number]["listed"])
        self._changed[number] = item | {"card": msgspec.json.encode(Card.of(item))}
        showable = item["listed"] and not item["hidden"] and item["work"] == number
        self.facts.put(number, facts_of(item | {"recommendable": showable}))
        self.linkable = with_room(self.linkable, self.room)
        self.linkable[number] = bool(item["title"] and re.match(_WEB_ADDRESS, item["url"] or ""))
        self.headlines.make_room(self.room)
        if showable:
            self._redated.add(number)
        self._note_change(number)

    def _note_change(self, number: int) -> None:
        self._journal.append(number)
        self.revision += 1
