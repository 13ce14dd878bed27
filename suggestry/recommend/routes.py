"""Every list of items that the service gives."""

from suggestry.recommend.adjustments import streams
from suggestry.recommend.adjustments.interests import lead_with_new_interest, show_interests
from suggestry.recommend.adjustments.relatedness import keep_to_the_subject
from suggestry.recommend.adjustments.shuffle import discount_and_dither
from suggestry.recommend.sources import charts, interests, latest, most_read, related, search, similar
from suggestry.recommend.stages import Route
from suggestry.storage.eventlog.traces import PERSONAL

RECOMMENDATIONS = Route(
    PERSONAL,
    adjustments=(
        streams.rerank,
        discount_and_dither,
        keep_to_the_subject,
        show_interests,
        lead_with_new_interest,
        streams.lead,
    ),
    filling=charts.filling,
    searches=interests.searches,
    is_personal=True,
)
VISIT = Route(
    "visit",
    adjustments=(discount_and_dither, keep_to_the_subject, show_interests),
    filling=charts.filling,
    searches=interests.searches,
)
RELATED = Route("related", related.closely_related)
SIMILAR = Route("similar", similar.to_item, filling=charts.filling)
POPULAR = Route("popular", charts.popular, filling=charts.filling_of_popular)
TRENDING = Route("trending", charts.trending, filling=charts.filling)
LATEST = Route("latest", latest.in_time_order, filling=charts.filling, takes_boosts=False)
SEARCH = Route("search", search.matches, filling=search.if_it_failed, searches=search.searches, repeats_titles=True)

MOST_READ = {
    PERSONAL: Route(PERSONAL, most_read.most_read, filling=charts.filling),
    VISIT.name: Route(VISIT.name, most_read.most_read, filling=charts.filling),
    RELATED.name: Route(RELATED.name, most_read.most_read, filling=charts.filling),
    SIMILAR.name: Route(SIMILAR.name, most_read.in_place_of_similar, filling=charts.filling),
}
"""What an experiment's baseline serves in place of each route that recommends. Charts and searches stay as they are."""
