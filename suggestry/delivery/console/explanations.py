"""Why a reader got an item: the lists that had it, as they were traced, and the sources that propose it now."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Connection

from suggestry.delivery.console.provenance import Traced, described
from suggestry.delivery.lists import request_to_inspect
from suggestry.delivery.worker import Worker
from suggestry.recommend.query import Query
from suggestry.recommend.reasons import put_in_words
from suggestry.recommend.responses import Reason
from suggestry.recommend.rules.store import find_versions
from suggestry.recommend.sources.ranked import SOURCES
from suggestry.storage.eventlog.traces import Trace, decode_served, id_of, load_trace, recent_traces

LISTS_SEARCHED, _LISTS_SHOWN = 1_000, 20


@dataclass(frozen=True)
class Explanation:
    """An item's place in one list."""

    traced: Traced
    entry: dict[str, Any]
    """One of `traced.served`."""
    rule: dict[str, Any] | None
    """The saved rule that the entry names, as it stood then."""


@dataclass(frozen=True)
class Findings:
    lists: list[Traced]
    """The latest of the reader's lists, or of those that had the item, newest first."""
    has_more: bool
    explanation: Explanation | None


class Proposal(NamedTuple):
    reason: Reason
    place: int
    """Among the source's own candidates, from 1."""


def find_lists(db: Connection, user_id: str, item_id: str, token: str) -> Findings:
    """Find served lists by any of a reader, an item and a trace token.

    The item's place is explained in the list that has the token, or else in the latest.
    """

    def has_item(trace: Trace) -> bool:
        return not item_id or any(each.id == item_id for each in decode_served(trace.served))

    named = load_trace(db, trace_id) if (trace_id := id_of(token)) else None
    if token and not (named and has_item(named) and user_id in ("", named.user_id)):
        return Findings([], False, None)
    found = [each for each in recent_traces(db, user_id, LISTS_SEARCHED) if has_item(each)] if user_id else []
    if named and not (found and item_id):
        found = [named]
    if not found:
        return Findings([], False, None)
    chosen, *lists = described(db, [named or found[0], *found[:_LISTS_SHOWN]])
    return Findings(lists, len(found) > _LISTS_SHOWN, _explain(db, chosen, item_id) if item_id else None)


def _explain(db: Connection, traced: Traced, item_id: str) -> Explanation:
    entry = next(each for each in traced.served if each["item_id"] == item_id)
    versions = find_versions(db, entry["rule"]) if entry["rule"] else []  # A variant's own rule has none.
    # A trace's time is cut to the second, and a rule may have been deleted later in that second.
    earlier = (each.as_json() for each in versions if each.rule and each.change.at.replace(microsecond=0) <= traced.at)
    return Explanation(traced, entry, next(earlier, None))


async def proposals(worker: Worker, user_id: str, item_id: str, client: str | None) -> list[Proposal] | None:
    """The sources that have the item among their candidates for the reader now. None if no list may show it to them."""
    request = await request_to_inspect(worker, Query(client=client, user_id=user_id))
    works = request.live.catalogue.works_of([item_id])
    if not (works and request.eligible[item := works[0]]):
        return None
    found: list[Proposal] = []
    for source in SOURCES:
        items, signals, evidence = source.candidates(request)
        best = (-signals[:, 0]).argsort(kind="stable")[: source.count]
        for place in (items[best] == item).nonzero()[0][:1].tolist():
            found.append(Proposal(put_in_words(request, item, source.reason, int(evidence[best[place]])), place + 1))
    found.sort(key=lambda each: each.place)
    return [each for at, each in enumerate(found) if all(other.reason != each.reason for other in found[:at])]


def titles_of(worker: Worker, item_ids: Iterable[str]) -> dict[str, str]:
    """The title of each of these items that has one, even if it has been taken down."""
    if not worker.release:
        return {}
    catalogue = worker.current().live.catalogue
    numbers = ((item_id, catalogue.number(item_id)) for item_id in set(item_ids))
    return {
        each: title for each, number in numbers if number is not None and (title := catalogue.item(number)["title"])
    }
