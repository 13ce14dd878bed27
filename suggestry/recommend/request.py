"""A request's context: the reader, the client, the moment, and which items are eligible."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple, TypeVar

import numpy as np

from suggestry.bundle.parts.readers import Reader
from suggestry.core.arrays import Indices, Mask
from suggestry.data.languages import ANY_LANGUAGE, language_alone
from suggestry.data.opinions import is_liked
from suggestry.data.tables import ANYONE
from suggestry.recommend.activity.pull import Muted
from suggestry.recommend.live.eligibility import Filters
from suggestry.recommend.live.state import LiveState, Matches
from suggestry.recommend.query import Query
from suggestry.recommend.rules.policy import Policy
from suggestry.search.likeness import Profile
from suggestry.search.terms import Hits

_HISTORY = 100
_MOST_INTERESTS = 10

T = TypeVar("T")

logger = logging.getLogger(__name__)


class Search(NamedTuple):
    """Some text to search for, and how many hits are wanted of each kind."""

    text: str
    by_words: int
    by_meaning: int
    is_interest: bool = False


class SearchResult(NamedTuple):
    """A kind of hit is None if that search has failed."""

    by_words: Hits | None
    by_meaning: Hits | None


@dataclass(slots=True)
class Fetched:
    """What a request needs from outside the live state. It is fetched before the request's stages begin."""

    searches: dict[str, SearchResult] = field(default_factory=dict)
    """By the text that was searched for."""
    stream_list: list[str] | None = None
    """The ids that the client's `stream` query gives the reader."""
    rating_of: Callable[[str], float] | None = None
    """The rating that the client's `rerank_by` query predicts for an item's id."""
    last_visit: Sequence[str] = ()
    """The ids on the first page that the reader got from this client at their last visit."""


class Request:
    """One request's view of one release."""

    def __init__(self, live: LiveState, query: Query, now: float, policy: Policy | None = None) -> None:
        self.live, self.query, self.now, self.fetched = live, query, now, Fetched()
        self.policy = policy
        """The editors' rules that bear on it, and its own `where`."""
        self.reader = live.release.reader(query.user_id) if query.user_id else Reader()
        self.user = live.users.get(query.user_id or ANYONE)
        """What the reader has done since the release."""
        self.user_number = self.user.number
        """The user whose own reads are no evidence of what other readers do."""
        self.client = query.settings or live.release.settings.client(query.client)
        period = self.client.visit_minutes * 60
        self.visit = query.cursor.visit if query.cursor else int(now // period * period)
        settings = live.release.settings.live
        self.is_live, self.max_share = settings.enabled, settings.max_share
        """The release's `live.enabled` and `live.max_share`."""
        self.degraded = False
        """Whether the list lacks a source of its own, which labels it a fallback."""
        self.viewed = live.catalogue.works_of(query.item_ids)
        """The items that the query says are being looked at, oldest first."""
        self.page = self.viewed[-1] if query.is_under_article and self.viewed else None
        """The article that the list stands under."""
        self.filters = self._filters()
        self.stored_list = None if self.reader.row is None else live.release.lists.get(query.user_id or ANYONE)
        """The reader's nightly list. A release has none for those who came once or have been away for months."""
        self.interests: list[str] = list(self.stated("interests") or [])[:_MOST_INTERESTS]
        self.matches: list[Matches] = []
        """The items that match each of the reader's interests, once `sources.interests` has looked them up."""
        # These are worked out when first read. On Python 3.11, `cached_property` would slow a list by a twentieth.
        self._eligible: Mask | None = None
        self._history: Indices | None = None
        self._read_since_release = 0
        self._muted: Muted | None = None
        self._taste: Profile | None = None
        self._subject: Profile | None = None

    @property
    def eligible(self) -> Mask:
        """For each item, whether this list may show it. It is kept, so do not read it before an `await`."""
        if self._eligible is None:
            live, query, mask = self.live, self.query, self.eligible_for_anyone()
            mask.put(live.seen_or_written(query.user_id or ANYONE, self.reader, self.user), False)
            if passed := [*live.catalogue.works_of(query.exclude), *self.viewed] if query.exclude else self.viewed:
                mask[passed] = False
            self._eligible = mask
        return self._eligible

    def eligible_for_anyone(self) -> Mask:
        """A new mask of the items that pass the filters and the rules, whatever the reader has seen."""
        mask = self.live.eligibility.mask(self.filters, self.now)
        return mask & self._allowed(self.policy) if self.policy else mask.copy()

    @property
    def records(self) -> Indices | None:
        """For each item, the record that shows it, which is the one that rules judge. None if each shows itself."""
        return self.live.eligibility.records(self.filters, self.now)

    def shown_as(self, items: Indices) -> Indices:
        return items if (records := self.records) is None else records.take(items)

    def _allowed(self, policy: Policy) -> Mask:
        return policy.allowed if (records := self.records) is None else policy.allowed.take(records)

    def stated(self, column: str) -> Any:
        """A column of the reader's profile, as it is now."""
        return self.live.stated(self.reader, self.user, column)

    @property
    def has_only_a_new_profile(self) -> bool:
        """Whether the reader has read nothing, and has stated interests or a discipline since the release."""
        profile = self.user.profile
        return not len(self.history) and bool(profile.get("interests") or profile.get("discipline"))

    @property
    def history(self) -> Indices:
        """The last hundred items that the reader has read and not turned against, newest first."""
        if self._history is None:
            self._history = self._look_up_history()
        return self._history

    @property
    def new_reads(self) -> Indices:
        """The items of the history that the reader has read since their stored list was built."""
        history = self.history
        return history[: self._read_since_release] if self.stored_list else history

    @property
    def taste(self) -> Profile:
        """The headlines of the history, summed."""
        self._taste = self._taste or self.live.catalogue.headlines.profile(self.history)
        return self._taste

    @property
    def subject(self) -> Profile:
        """The headline of the article that the list stands under."""
        self._subject = self._subject or self.live.catalogue.headlines.profile(np.array([self.page], np.int32))
        return self._subject

    @property
    def muted(self) -> Muted:
        """The readers whose unconfirmed reads are left out of the heat that the ranker sees. See `activity.pull`."""
        self._muted = self._muted or self.live.activity.heat.dominant_readers(self.now)
        return self._muted

    @property
    def seed(self) -> str:
        """The seed of the request's random choices, which therefore stay the same throughout a visit."""
        return f"{self.query.user_id or ''} {' '.join(self.query.item_ids)} {self.query.client} {self.visit}"

    def _filters(self) -> Filters:
        """The query's filters. Under an article, and unless they name a language, they take that article's."""
        filters = self.query.filters
        if ANY_LANGUAGE in filters.languages:
            return filters._replace(languages=())
        if self.page is None or filters.languages or not (tag := self.live.catalogue.language(self.query.item_ids[-1])):
            return filters
        return filters._replace(languages=(language_alone(tag),), or_no_language=True)

    def _look_up_history(self) -> Indices:
        """What the reader is looking at or has liked since the release, and then what they liked before it."""
        earlier, seen = self.reader.seen[self.reader.liked][:_HISTORY], self.user.seen
        if not (seen or self.viewed):
            return earlier
        liked = islice((item for item, opinion in reversed(seen.items()) if is_liked(opinion)), _HISTORY)
        since = list(dict.fromkeys([*reversed(self.viewed), *liked]))[:_HISTORY]
        rest = (item for item in earlier.tolist() if item not in seen and item not in self.viewed)
        self._read_since_release = len(since)
        return np.array([*since, *rest][:_HISTORY], np.int32)

    def from_graph(self, work: Callable[..., T], *arguments: object) -> T | None:
        """The result of some work on the live graph, or None if that is off or the work fails."""
        try:
            return work(*arguments) if self.is_live else None
        except Exception as error:
            self.fall_back("The live graph", error)
            return None

    def fall_back(self, part: str, error: Exception) -> None:
        logger.warning("%s failed, so the list falls back: %s", part, type(error).__name__)
        self.degraded = True
