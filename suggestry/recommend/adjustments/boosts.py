"""Editors' boosts, which multiply items' scores."""

from suggestry.recommend.candidates import Candidates
from suggestry.recommend.request import Request


def boosted(request: Request, found: Candidates) -> Candidates:
    if not request.policy or (factors := request.policy.factors(found.items)) is None:
        return found
    scores = found.scores * factors
    return Candidates(found.items, scores, found.reasons, found.evidence).take((-scores).argsort(kind="stable"))
