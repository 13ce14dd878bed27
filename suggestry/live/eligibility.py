"""Which items a list may show. Every filter and rule on items is here, as one mask over the catalogue."""

from math import inf
from typing import NamedTuple

import numpy as np

from suggestry.core.arrays import Indices, Mask
from suggestry.core.times import DAY
from suggestry.live.catalogue import Catalogue
from suggestry.ranking.facts import language_keys
from suggestry.ranking.rules import RuleSettings

_MASKS_KEPT = 64


class Filters(NamedTuple):
    """What a request asks of every item. If it names categories or languages, an item must have one of them."""

    categories: tuple[str, ...] = ()
    languages: tuple[str, ...] = ()
    max_age_days: float | None = None
    archive: bool = False
    """Whether it may be older than `rules.max_age_days`."""


class _Cached(NamedTuple):
    mask: Mask
    revision: int
    since: float
    until: float
    """When an item is next published, or grows too old."""


class Eligibility:
    """It keeps the masks of recent filters, and mends them as items change, so a request costs no pass over items."""

    def __init__(self, catalogue: Catalogue, rules: RuleSettings) -> None:
        self._catalogue, self._rules = catalogue, rules
        self._cached: dict[Filters, _Cached] = {}

    def mask(self, filters: Filters, now: float) -> Mask:
        """For anyone who has seen nothing. The caller must not change it, or keep it while the catalogue changes."""
        catalogue, cached = self._catalogue, self._cached.get(filters)
        if cached and cached.since <= now < cached.until:
            if cached.revision == catalogue.revision:
                return cached.mask
            changed = catalogue.changed_since(cached.revision)
            if changed is not None and len(cached.mask) == len(catalogue.facts.work):
                cached.mask[changed], until = self._judge(changed, filters, now)
                self._cached[filters] = _Cached(cached.mask, catalogue.revision, now, min(until, cached.until))
                return cached.mask
        mask, until = self._judge(np.arange(len(catalogue.facts.work), dtype=np.int32), filters, now)
        if len(self._cached) >= _MASKS_KEPT:
            del self._cached[next(iter(self._cached))]
        self._cached[filters] = _Cached(mask, catalogue.revision, now, until)
        return mask

    def _judge(self, items: Indices, filters: Filters, now: float) -> tuple[Mask, float]:
        """Whether each item is eligible, and until when that holds. An unknown time passes the site's own rules."""
        facts = self._catalogue.facts
        keep, published, appeared = facts.recommendable[items], facts.published[items], facts.appeared[items]
        if filters.categories:
            keep &= facts.groups["categories"].has_any(items, filters.categories)
        translated_at = inf
        if filters.languages:
            works = None if len(items) == len(facts.work) else items.tolist()
            records = self._catalogue.translations(works, filters.languages)
            is_due = facts.published[records] > now
            translated_at = facts.published[records[is_due]].min(initial=inf)
            is_translated = np.isin(items, facts.work[records[~is_due]])
            keep &= is_translated | facts.groups["language"].has_any(items, language_keys(filters.languages))
        if filters.max_age_days:
            keep &= ~np.isnan(appeared)
        days = min(filters.max_age_days or inf, inf if filters.archive else self._rules.max_age_days or inf)
        expires, is_embargoed = appeared + days * DAY, published > now
        keep &= ~(expires < now)
        until = min(np.nanmin(expires[keep], initial=inf), published[is_embargoed].min(initial=inf), translated_at)
        return keep & ~is_embargoed, until
