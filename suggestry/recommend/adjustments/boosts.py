"""Editors' boosts, which multiply items' scores."""

from suggestry.recommend.candidates import Candidates
from suggestry.recommend.request import Request


def boosted(request: Request, found: Candidates) -> Candidates:
    if not request.policy or (factors := request.policy.factors(request.shown_as(found.items))) is None:
        return found
    scores = found.scores * factors
    order = (-scores).argsort(kind="stable")
    return Candidates(found.items[order], scores[order], found.reasons[order], found.evidence[order])
