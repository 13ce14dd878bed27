"""Synthetic visits to a site's lists, and what each reader clicks in the list that they are given."""

from collections.abc import Iterator, Sequence

import numpy as np

from suggestry.data.synthetic.site import SyntheticSite

_ON_TOPIC, _OFF_TOPIC = 0.1, 0.045
"""The chance that an average reader clicks the first item. It falls with the square root of the rank.

Readers prefer their own topics, as in the generated log. If they clicked whatever they were shown, a week of "most
read" lists would teach the next build to recommend those few papers to everyone.
"""
_AFTER_A_CLICK = {"save": 0.25, "finish": 0.5, "convert": 0.08}
"""The chance of each further event."""


class Audience:
    """A site's readers. Some come far more often than others, and some click far more readily."""

    def __init__(self, site: SyntheticSite, seed: int = 0) -> None:
        self._rng = np.random.default_rng(seed)
        self._interests = {user_id: set(topics) for user_id, topics in site.users["user_id", "interests"].iter_rows()}
        self._topics = dict(zip(site.items["item_id"], site.items["tags"].list.first(), strict=True))
        self._keenness = dict(zip(self._interests, self._rng.lognormal(0, 0.4, site.users.height), strict=True))
        self._activity = self._rng.lognormal(0, 0.7, site.users.height)

    def visits(self, count: int, start: float, stop: float) -> Iterator[tuple[float, str]]:
        """The time in epoch seconds and the reader of each, in order."""
        readers = self._rng.choice(list(self._interests), count, p=self._activity / self._activity.sum())
        return zip(np.sort(self._rng.uniform(start, stop, count)).tolist(), readers.tolist(), strict=True)

    def reactions(self, user_id: str, item_ids: Sequence[str]) -> Iterator[tuple[str, str, int | None]]:
        """Each event that the list leads to: its item, its kind, and its position if it is an impression."""
        yield from ((item_id, "displayed", rank) for rank, item_id in enumerate(item_ids, 1))
        for rank, item_id in enumerate(item_ids, 1):
            appeal = _ON_TOPIC if self._topics[item_id] in self._interests[user_id] else _OFF_TOPIC
            if self._rng.random() < appeal * self._keenness[user_id] / rank**0.5:
                yield item_id, "click", None
                engagement = self._rng.random()
                yield from ((item_id, event, None) for event, chance in _AFTER_A_CLICK.items() if engagement < chance)
