"""Items that are like some others."""

from collections.abc import Sequence

from suggestry.recommend.candidates import Candidates, best_first
from suggestry.recommend.reasons import reason_code
from suggestry.recommend.request import RECENT_LIKES, Request
from suggestry.recommend.sources.search import relevance

SIMILAR = reason_code("similar_items", "similar")
LEAST_SHARE = 0.3
"""Of an item's headline, which a new item must have to be like it."""


async def to_item(request: Request) -> Candidates:
    request.live.catalogue.visible(*request.query.item_ids)
    return await to_viewed(request)


async def to_viewed(request: Request) -> Candidates:
    return await similar_to(request, list(dict.fromkeys(request.viewed)))


async def similar_to(request: Request, seeds: Sequence[int]) -> Candidates:
    """By summed likeness. An item that is new since the release is looked for by its title and tags."""
    live, catalogue = request.live, request.live.catalogue
    searched = {
        seed: await relevance(request, catalogue.headline_terms(seed), 100, LEAST_SHARE)
        for seed in [each for each in seeds if catalogue.is_new(each)][:RECENT_LIKES]
    }
    scores: dict[int, float] = {}
    nearest: dict[int, tuple[float, int]] = {}
    for seed in seeds:
        near = {item: score / 2 for item, score in searched.get(seed, {}).items()}
        if not catalogue.is_new(seed):
            near |= zip(*(each.tolist() for each in live.release.similar(seed)), strict=True)
        if catalogue.fresh:
            shares = catalogue.fresh.match(catalogue.headline_terms(seed), LEAST_SHARE)
            near |= {item: share / 2 for item, share in shares.items()}
        for item, score in near.items():
            scores[item] = scores.get(item, 0) + score
            nearest[item] = max(nearest.get(item, (0, 0)), (score, seed))
    return best_first(scores, SIMILAR, {item: seed for item, (_, seed) in nearest.items()})
