"""The demo's traffic: a week of simulated readers, served by a real worker whose clock is set back."""

import asyncio
from contextlib import closing
from dataclasses import dataclass

from suggestry.analytics.counting import count_all
from suggestry.analytics.experiments.definition import Experiment, Variant
from suggestry.core.times import DAY
from suggestry.data.synthetic.site import SyntheticSite
from suggestry.data.synthetic.visits import Audience
from suggestry.delivery.console import experiments
from suggestry.delivery.lists import serve
from suggestry.delivery.worker import Worker
from suggestry.ingest.posts.writing import PostedEvent
from suggestry.recommend import routes
from suggestry.recommend.query import Query
from suggestry.recommend.responses import with_cards
from suggestry.site.home import Home

DAYS, EXPERIMENT = 7, "synthetic-personal-or-most-read"
_HOME, _SIDEBAR = "synthetic-home", "synthetic-sidebar"
_VISITS, _ONE_SIDEBAR_IN, _EVENTS_AT_A_TIME = 1_500, 3, 400


@dataclass
class _Clock:
    now: float

    def __call__(self) -> float:
        return self.now


def simulate_traffic(home: Home, site: SyntheticSite, until: float) -> int:
    """Start an experiment at the midnight `DAYS` ago, and serve from then on. Returns the number of lists."""
    clock = _Clock((until // DAY - DAYS) * DAY)
    with closing(Worker(home, clock)) as worker:
        worker.refresh()
        lists = asyncio.run(_serve(worker, clock, Audience(site), until))
    count_all(home)
    return lists


async def _serve(worker: Worker, clock: _Clock, audience: Audience, until: float) -> int:
    variants = {"most read": Variant(0.5, baseline="most_read"), "personal": Variant(0.5)}
    await experiments.start(worker, EXPERIMENT, Experiment(client=_HOME, variants=variants), "demo")
    lists, events, visits = 0, list[PostedEvent](), audience.visits(_VISITS, clock.now, until)
    for number, (moment, user_id) in enumerate(visits):
        clock.now = moment
        wanted = [(routes.RECOMMENDATIONS, Query(6, client=_HOME, device="synthetic", user_id=user_id))]
        if not number % _ONE_SIDEBAR_IN:
            wanted.append((routes.TRENDING, Query(4, client=_SIDEBAR, device="synthetic", user_id=user_id)))
        for route, query in wanted:
            served = with_cards(await serve(worker, route, query))
            lists += 1
            token, listed = served.trace_token, [each.resource.id for each in served.recommendations]
            events += (
                PostedEvent(user_id, item_id, event, moment, trace_token=token, client=query.client, position=position)
                for item_id, event, position in audience.reactions(user_id, listed)
            )
        if len(events) >= _EVENTS_AT_A_TIME or number == _VISITS - 1:
            await worker.post_events(events)
            events = []
    return lists
