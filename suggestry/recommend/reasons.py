"""Why an item is in a list. A reason is a code and a number until the page is made, and only then words."""

from functools import cache

from suggestry.models.reasons import ABOUT_AN_ITEM, explain
from suggestry.recommend.candidates import NO_EVIDENCE
from suggestry.recommend.request import Request
from suggestry.recommend.responses import Reason

_MEANINGS: list[tuple[str, str]] = []


@cache
def reason_code(source: str, kind: str) -> int:
    """`kind` is a key of `models.reasons.SENTENCES`. The code holds for this process alone.

    The evidence is an item if the kind is about one, and a position in `Request.interests` if it is an interest.
    """
    _MEANINGS.append((source, kind))
    return len(_MEANINGS) - 1


STORED = reason_code("", "")
"""The reason is one that the release holds, and the evidence is its row."""


def put_in_words(request: Request, code: int, evidence: int) -> Reason:
    live = request.live
    kind: str | None
    if code == STORED:
        source, kind, words, evidence = live.release.reason(evidence)
    else:
        source, kind = _MEANINGS[code]
        words = request.interests[evidence] if kind == "interest" else None
    if kind in ABOUT_AN_ITEM and evidence != NO_EVIDENCE:
        words = live.catalogue.quotable_title(evidence)
    return Reason(source, explain(kind, words))
