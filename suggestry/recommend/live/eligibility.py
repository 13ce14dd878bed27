"""Which items a list may show. Every filter and rule on items is here, as one mask over the catalogue."""

from math import inf
from typing import NamedTuple

import numpy as np

from suggestry.core.arrays import Indices, Mask
from suggestry.core.times import DAY
from suggestry.ranking.facts import language_keys
from suggestry.ranking.rules import RuleSettings
from suggestry.recommend.live.catalogue import Catalogue

_MASKS_KEPT = 64


class Filters(NamedTuple):
    """What a request asks of every item. If it names categories or languages, an item must have one of them."""

    categories: tuple[str, ...] = ()
    languages: tuple[str, ...] = ()
    max_age_days: float | None = None
    archive: bool = False
    """Whether it may be older than `rules.max_age_days`."""
    or_no_language: bool = False
    """Whether an item whose language is not known passes the filter on languages."""
    linkable: bool = False
    """Whether it must have a title and a URL that a page can link to."""


class _Cached(NamedTuple):
    mask: Mask
    records: Indices | None
    revision: int
    since: float
    until: float
    """When an item is next published, or grows too old."""


class Eligibility:
    """A cache of recent filters' masks. They are updated as items change, so no request scans the catalogue."""

    def __init__(self, catalogue: Catalogue, rules: RuleSettings) -> None:
        self._catalogue, self._rules = catalogue, rules
        self._cached: dict[Filters, _Cached] = {}

    def mask(self, filters: Filters, now: float) -> Mask:
        """The items that a new reader may be shown. Do not change the mask, or keep it while the catalogue changes."""
        return self._current(filters, now).mask

    def records(self, filters: Filters, now: float) -> Indices | None:
        """For each item, the record that shows it: its own, unless only a translation is in one of the languages.

        None if the filters or the catalogue leave no room for a translation. It must be treated as `mask` is.
        """
        return self._current(filters, now).records if self._translates(filters) else None

    def _translates(self, filters: Filters) -> bool:
        return bool(filters.languages) and self._catalogue.has_translations

    def _current(self, filters: Filters, now: float) -> _Cached:
        catalogue, cached = self._catalogue, self._cached.get(filters)
        if cached and cached.since <= now < cached.until:
            if cached.revision == catalogue.revision:
                return cached
            changed = catalogue.changed_since(cached.revision)
            fits = len(cached.mask) == catalogue.room and self._translates(filters) == (cached.records is not None)
            if changed is not None and fits:
                cached.mask[changed], records, until = self._judge(changed, filters, now)
                if cached.records is not None:
                    cached.records[changed] = records
                self._cached[filters] = _Cached(*cached[:2], catalogue.revision, now, min(until, cached.until))
                return self._cached[filters]
        mask, records, until = self._judge(np.arange(catalogue.room, dtype=np.int32), filters, now)
        if len(self._cached) >= _MASKS_KEPT:
            del self._cached[next(iter(self._cached))]
        cached = _Cached(mask, records if self._translates(filters) else None, catalogue.revision, now, until)
        self._cached[filters] = cached
        return cached

    def _translated(self, items: Indices, languages: tuple[str, ...], now: float) -> tuple[Indices, float]:
        """The record that shows each item, and when a translation is next published."""
        facts = self._catalogue.facts
        found = self._catalogue.translations(None if len(items) == len(facts.work) else items.tolist(), languages)
        is_due = facts.published[found] > now
        is_needed = ~is_due & ~facts.groups["language"].has_any(facts.work[found], language_keys(languages))
        works, firsts = np.unique(facts.work[found[is_needed]], return_index=True)
        records, is_translated = items.copy(), np.isin(items, works)
        records[is_translated] = found[is_needed][firsts[works.searchsorted(items[is_translated])]]
        return records, facts.published[found[is_due]].min(initial=inf)

    def _judge(self, items: Indices, filters: Filters, now: float) -> tuple[Mask, Indices, float]:
        """Whether each item is eligible, the record that shows it, and until when both hold.

        An item's age is its work's. An unknown time passes the site's own rules.
        """
        facts, records, translated_at = self._catalogue.facts, items, inf
        keep, published, appeared = facts.recommendable[items], facts.published[items], facts.appeared[items]
        if self._translates(filters):
            records, translated_at = self._translated(items, filters.languages, now)
        if filters.categories:
            keep &= facts.groups["categories"].has_any(records, filters.categories)
        if filters.languages:
            languages = facts.groups["language"]
            is_unknown = filters.or_no_language & (languages.firsts[records] == 0)
            keep &= is_unknown | languages.has_any(records, language_keys(filters.languages))
        if filters.linkable:
            keep &= self._catalogue.linkable[records]
        if filters.max_age_days:
            keep &= ~np.isnan(appeared)
        days = min(filters.max_age_days or inf, inf if filters.archive else self._rules.max_age_days or inf)
        expires, is_embargoed = appeared + days * DAY, published > now
        keep &= ~(expires < now)
        until = min(np.nanmin(expires[keep], initial=inf), published[is_embargoed].min(initial=inf), translated_at)
        return keep & ~is_embargoed, records, until
