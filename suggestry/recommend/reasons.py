"""Why an item is in a list. A reason is a code and a number until the page is made, and only then words.

What a reason claims is checked at that moment, and one that no longer holds gives way to a plainer one.
The sentences themselves are in `models.reasons`, since a release stores some of them.
"""

from functools import cache

import numpy as np

from suggestry.core.times import DAY
from suggestry.models.reasons import ABOUT_AN_ITEM, explain
from suggestry.recommend.activity.heat import THREE_HOURS, TWO_DAYS
from suggestry.recommend.candidates import NO_EVIDENCE
from suggestry.recommend.request import Request
from suggestry.recommend.responses import Reason

_MEANINGS: list[tuple[str, str]] = []
_SEVERAL = 3
"""The readers that an item needs to be called popular or much read."""
_ABOUT_SEVERAL = _SEVERAL - 0.5
_NEW_FOR = 7 * DAY
LEAST_COSINE = 0.2
"""The cosine that two headlines need for their items to be called similar."""


@cache
def reason_code(source: str, kind: str) -> int:
    """`kind` is a key of `models.reasons.SENTENCES`. The code holds for this process alone.

    The evidence is an item if the kind is about one, and a position in `Request.interests` if it is an interest.
    """
    _MEANINGS.append((source, kind))
    return len(_MEANINGS) - 1


STORED = reason_code("", "")
"""The reason is one that the release holds, and the evidence is its row."""


def put_in_words(request: Request, item: int, code: int, evidence: int) -> Reason:
    live = request.live
    kind: str | None
    if code == STORED:
        source, kind, words, evidence = live.release.reason(evidence)
    else:
        source, kind = _MEANINGS[code]
        words = request.interests[evidence] if kind == "interest" else None
    match kind:
        case "hot" | "most_read" | "trending" | "popular" | "discipline" | "category" if request.is_live:
            kind = _as_read(request, item, kind)
        case "interest" if code == STORED and not _matches(request, item, words):
            kind = "near_interest" if words in request.interests else None
        case "interest" if code != STORED and not request.matches[evidence].has_the_words(item):
            kind = "near_interest"
        case "new" if not live.catalogue.facts.appeared[item] > request.now - _NEW_FOR:
            kind = "catalogue"
        case "read_together" if code != STORED and evidence == NO_EVIDENCE:
            kind = None  # The reason would disclose one person's reading.
        case "alike":
            kind, evidence = _nearest_read(request, item)
    if kind in ABOUT_AN_ITEM and evidence != NO_EVIDENCE:
        words = live.catalogue.quotable_title(evidence)
    return Reason(source, explain(kind, words))


def _as_read(request: Request, item: int, kind: str) -> str | None:
    """The strongest claim, up to this one, that the item's readers bear out."""
    readers, now = request.live.activity.heat.readers, request.now
    if kind == "hot" and readers(item, now, THREE_HOURS) >= _ABOUT_SEVERAL:
        return kind
    if kind in ("hot", "most_read", "trending"):
        if readers(item, now, TWO_DAYS) >= _ABOUT_SEVERAL:
            return "most_read" if kind == "hot" else kind
        kind = "popular"
    return kind if readers(item, now) >= _SEVERAL else None


def _matches(request: Request, item: int, interest: str | None) -> bool:
    found = request.live.matches.get(interest) if interest in request.interests else None
    return bool(found and found.has_the_words(item))


def _nearest_read(request: Request, item: int) -> tuple[str, int]:
    headlines = request.live.catalogue.headlines
    cosines = headlines.cosines(headlines.profile(np.array([item], np.int32)), request.history)[:, 0]
    nearest = cosines.argmax()
    return ("similar", request.history.item(nearest)) if cosines[nearest] >= LEAST_COSINE else ("alike", NO_EVIDENCE)
