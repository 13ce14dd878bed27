"""Every list of items that the service gives."""

from suggestry.eventlog.traces import PERSONAL
from suggestry.recommend.adjustments import streams
from suggestry.recommend.adjustments.exploration import explore
from suggestry.recommend.adjustments.interests import show_interests
from suggestry.recommend.adjustments.shuffle import discount_and_dither
from suggestry.recommend.ranking import ranked
from suggestry.recommend.sources import charts, latest, search, similar
from suggestry.recommend.stages import Route

RECOMMENDATIONS = Route(
    PERSONAL,
    ranked,
    (streams.rerank, discount_and_dither, show_interests, explore, streams.lead),
    charts.filling,
    varies=True,
)
VISIT = Route("visit", ranked, (discount_and_dither, show_interests, explore), charts.filling)
SIMILAR = Route("similar", similar.to_item, filling=charts.filling)
POPULAR = Route("popular", charts.popular, filling=charts.filling)
TRENDING = Route("trending", charts.trending, filling=charts.filling)
LATEST = Route("latest", latest.in_time_order, filling=charts.filling, takes_boosts=False)
SEARCH = Route("search", search.matches, filling=search.if_it_failed, repeats_titles=True)
