"""A tiny site, taken in memory through the code that serves, so that Numba compiles that code's kernels."""

from datetime import UTC, datetime, timedelta
from importlib.resources import as_file, files

import polars as pl

from suggestry.bundle.part import Contents
from suggestry.bundle.release import Release
from suggestry.bundle.settings import LiveSettings, NotificationSettings, OnlineSettings
from suggestry.core.arrays import NO_ITEMS
from suggestry.core.matrices.rows import from_cells
from suggestry.data.filters import filter_events, filter_items
from suggestry.data.snapshot import Snapshot
from suggestry.data.synthetic.site import generate_site
from suggestry.data.tables import EVENTS, ITEMS
from suggestry.graph import live_graph
from suggestry.ranking import kernels
from suggestry.ranking.list_builder import RANKED
from suggestry.ranking.rankers import Network, Scaling
from suggestry.ranking.rules import RuleSettings
from suggestry.recommend import ranking
from suggestry.recommend.features import FEATURES
from suggestry.recommend.live.state import LiveState
from suggestry.recommend.query import Query
from suggestry.recommend.replay.training import train
from suggestry.recommend.replay.trials import Period, with_trials
from suggestry.recommend.request import Request
from suggestry.recommend.services import Services

_END = datetime(2026, 1, 1, tzinfo=UTC)
_RELEASED = _END - timedelta(days=4)


def rehearse() -> None:
    """In the order in which a first build needs the kernels, and then those that only a service does."""
    site = generate_site(users=20, items=200, events=300, days=5, end=_END)
    events = pl.concat([EVENTS.schema.to_frame(), site.events], how="diagonal")
    items = filter_items(pl.concat([ITEMS.schema.to_frame(), site.items], how="diagonal"))
    is_released = pl.col("timestamp") < _RELEASED
    snapshot = Snapshot.of(events=events.filter(is_released), items=items, follows=site.follows)
    live = LiveState(release := _release_of(snapshot))
    live.people.hubs_and_authorities(NO_ITEMS, "")
    later = with_trials(filter_events(events.remove(is_released), {}), snapshot)
    train([lambda: Period(snapshot, release, later, items)])
    ranking.warm_up(Request(live, Services(), Query(item_ids=[items["item_id"][0]]), _END.timestamp()))
    live_graph.warm_up()
    kernels.warm_up()
    _run_a_query(events)


def _release_of(snapshot: Snapshot) -> Release:
    """With no model's lists, since a build compiles the models' kernels itself before these could be ready."""
    lists, neighbours = RANKED.to_frame(), from_cells(NO_ITEMS, NO_ITEMS, (snapshot.shape[1],) * 2)
    scaling = Scaling(names=[FEATURES[0]], low=[0], high=[1], mean=[0], spread=[1])
    settings = OnlineSettings(
        ranker=Network(scaling=scaling, linear=[1], hidden=[[1]], bias=[0], output=[1]),
        middle_rating=None,
        rules=RuleSettings(),
        live=LiveSettings(),
        notifications=NotificationSettings(enabled=False),
        clients={},
        only_listed=True,
    )
    charts = lists.with_columns(chart=pl.lit("popular"))
    return Release.in_memory(Contents(snapshot, [lists], charts, neighbours, settings))


def _run_a_query(events: pl.DataFrame) -> None:
    from suggestry.stream.plan import load_plan  # Only now, so that the first kernels do not wait for it to load.
    from suggestry.stream.run import Run

    with as_file(files("suggestry.stream") / "template.toml") as path, Run(load_plan(path).without_files()) as run:
        run.take(events)
        run.ask(events["user_id"][0])
