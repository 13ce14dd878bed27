"""The catalogue by URL. Each index is made when it is first needed, so a site that sends plain ids has neither."""

from collections import defaultdict
from functools import cached_property

import polars as pl

from suggestry.bundle.release import Release
from suggestry.data.urls import Pages, are_urls, is_url, page_of


class LivePages:
    def __init__(self, release: Release) -> None:
        self._release = release
        self._put: dict[str, tuple[str | None, bool]] = {}
        """The items that `_pages` has yet to be told of."""

    def item_id(self, url: str) -> str:
        while self._put:
            item_id, (theirs, hidden) = self._put.popitem()
            self._pages.put(item_id, theirs, hidden)
        return self._pages.item_id(url)

    def note_unmatched(self, item_id: str, number: int) -> None:
        if is_url(item_id):
            self._unmatched[page_of(item_id)].append(number)

    def put(self, item_id: str, url: str | None, number: int, *, hidden: bool) -> list[int]:
        """Gives the numbers under which this item's page was read before it was known."""
        if is_url(item_id) and number in (waiting := self._unmatched.get(page_of(item_id), [])):
            waiting.remove(number)
        self._put[item_id] = url, hidden
        return self._unmatched.pop(page_of(url), []) if url else []

    @cached_property
    def _pages(self) -> Pages:
        return Pages(self._released().filter("is_item").select("item_id", "url", "hidden").iter_rows())

    @cached_property
    def _unmatched(self) -> dict[str, list[int]]:
        found, urls = defaultdict(list), self._released().filter(~pl.col("is_item"), are_urls("item_id"))
        for number, url in urls.select("index", "item_id").iter_rows():
            found[page_of(url)].append(number)
        return found

    def _released(self) -> pl.DataFrame:
        items = pl.DataFrame(self._release.parts["items"].select(["item_id", "url", "title", "listed", "hidden"]))
        is_described = pl.col("url").is_not_null() | pl.col("title").is_not_null() | pl.col("hidden")
        return items.with_row_index().with_columns(
            is_item=pl.col("listed") if self._release.settings.only_listed else is_described
        )
