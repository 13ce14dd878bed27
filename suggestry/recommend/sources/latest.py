"""The newest items."""

from math import isnan

import numpy as np

from suggestry.core.arrays import Indices
from suggestry.core.matrices.tallies import first_eligible
from suggestry.recommend.candidates import Candidates, with_reason
from suggestry.recommend.query import MAX_DEPTH
from suggestry.recommend.reasons import reason_code
from suggestry.recommend.request import Request
from suggestry.recommend.sources.base import Retrieved, Source, in_order

NEW = reason_code("latest", "new")
_COUNT = 15
_FOR_EACH_PLACE = 100
"""The `latest` list's candidates for each of its places, since caps may pass over most of them."""


def newest(request: Request, count: int) -> Indices:
    """Eligible items that have a time, newest first."""
    catalogue = request.live.catalogue
    items, appeared = first_eligible(catalogue.newest_first, request.eligible, count), catalogue.facts.appeared
    return items[~np.isnan(appeared[items])] if len(items) and isnan(appeared.item(items.item(-1))) else items


def _retrieve(request: Request) -> Retrieved:
    return in_order(newest(request, _COUNT))


LATEST = Source(_retrieve, NEW, count=_COUNT, reason_weight=0.5)


def in_time_order(request: Request) -> Candidates:
    items = newest(request, min(_FOR_EACH_PLACE * request.query.depth, 4 * MAX_DEPTH))
    return with_reason(items, 1 / np.arange(1, len(items) + 1), NEW)
