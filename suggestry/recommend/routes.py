"""Every list of items that the service gives."""

from suggestry.eventlog.traces import PERSONAL
from suggestry.recommend.adjustments import live_mix, since_release
from suggestry.recommend.sources import charts, release_list, search, similar, streams
from suggestry.recommend.stages import Route

RECOMMENDATIONS = Route(
    PERSONAL,
    release_list.readers_own,
    (
        streams.rerank,
        since_release.first_reading,
        since_release.new_interests,
        since_release.new_items,
        live_mix.for_reader,
    ),
    release_list.for_anyone,
    leading=streams.predicted,
    shuffled=True,
)
VISIT = Route("visit", similar.to_viewed, (live_mix.for_visit,), release_list.for_visitor, shuffled=True)
SIMILAR = Route("similar", similar.to_item, (live_mix.for_item,), charts.site_wide)
POPULAR = Route("popular", charts.most_popular, filling=charts.popular)
TRENDING = Route("trending", charts.trending, filling=charts.popular)
SEARCH = Route("search", search.matches, filling=search.if_it_failed)
