"""The catalogue by URL. Each index is made when it is first needed, so a site that sends plain ids has neither."""

from collections import defaultdict
from functools import cached_property

import polars as pl

from suggestry.bundle.release import Release
from suggestry.data.tables import EARLIER_URLS
from suggestry.data.urls import Pages, are_urls, is_url, path_of


class LivePages:
    def __init__(self, release: Release) -> None:
        self._release = release
        self._changes: dict[tuple[str, str | None], bool] = {}
        """Whether an item is hidden, by its id and `url`, for the changes that `_pages` lacks, oldest first."""

    def item_id(self, url: str) -> str:
        for (item_id, address), hidden in self._changes.items():
            self._pages.put(item_id, address, None, hidden)
        self._changes.clear()
        return self._pages.item_id(url)

    def note_unmatched(self, item_id: str, number: int) -> None:
        if is_url(item_id):
            self._unmatched[path_of(item_id)][item_id] = number

    def put(self, item_id: str, url: str | None, number: int, *, hidden: bool) -> list[int]:
        """Record an item's address. Returns the numbers under which its page was read before it was known."""
        self._changes.pop((item_id, url), None)
        self._changes[item_id, url] = hidden
        waiting = self._unmatched.get(path_of(url), {}) if url else {}
        found = [each for each in waiting if waiting[each] != number and self.item_id(each) == item_id]
        return [waiting.pop(each) for each in found]

    @cached_property
    def _pages(self) -> Pages:
        return Pages.of(self._released().filter("is_item"))

    @cached_property
    def _unmatched(self) -> dict[str, dict[str, int]]:
        """URLs that were read but match no item: by path, each URL with the item number that it was recorded under."""
        found: dict[str, dict[str, int]] = defaultdict(dict)
        urls = self._released().filter(~pl.col("is_item"), are_urls("item_id"))
        for number, url in urls.select("index", "item_id").iter_rows():
            found[path_of(url)][url] = number
        return found

    def _released(self) -> pl.DataFrame:
        table, wanted = self._release.parts["items"], {"item_id", "url", EARLIER_URLS, "title", "listed", "hidden"}
        items = pl.DataFrame(table.select([name for name in table.column_names if name in wanted]))
        is_described = pl.col("url").is_not_null() | pl.col("title").is_not_null() | pl.col("hidden")
        return items.with_row_index().with_columns(
            is_item=pl.col("listed") if self._release.settings.only_listed else is_described
        )
