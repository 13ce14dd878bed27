"""The running totals, held to what `report` finds by counting everything afresh."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import pytest
from sqlalchemy import func, select

from suggestry.analytics.counting import count_all
from suggestry.analytics.feedback import count_feedback
from suggestry.analytics.running_totals import count_lists, top_items, totals_by_day
from suggestry.analytics.totals import item_totals, keep_totals, rates
from suggestry.core.times import DAY
from suggestry.ingest.posts.writing import Batch, PostedEvent
from suggestry.pipeline.lifecycle import begin_build
from suggestry.privacy.requests import request_erasure
from suggestry.privacy.scrubbing import finish_erasures
from suggestry.recommend.rules.actions import Cap
from suggestry.recommend.rules.store import save_rule
from suggestry.storage.eventlog.traces import ServedEntry, Trace, Tracer, encode_served, token_of
from suggestry.storage.schema import feedback, sign_ins
from tests.helpers.remains import places_with
from tests.helpers.site import Site
from tests.helpers.traffic import MONDAY

START = MONDAY.timestamp()
DAYS = range(int(START // DAY), int(START // DAY) + 200)
COUNTS = ("served", "clicks", "saves", "finishes", "conversions")


class Lists:
    """Traces and feedback on a site that needs no release."""

    def __init__(self, site):
        self.site, self.home = site, site.home
        self.tracer = Tracer(self.home.state)

    def make(self, hours, items, client="web", route="popular", fallback=False):
        served = encode_served([ServedEntry(item, f"source-{ord(item[-1]) % 2}") for item in items])
        return Trace(self.tracer.new_id(START + 3600 * hours), "ada", client, None, route, "r", fallback, 1, served)

    def store(self, trace):
        self.tracer.record(trace)
        self.tracer.flush()
        return trace

    def post(self, trace, item, event="click", user="ada"):
        with self.home.state.write() as db:
            Batch.of([PostedEvent(user, item, event, trace_token=token_of(trace.id))], {}, DAYS.stop * DAY).write(db)

    def act(self, hours, user, event, item=None, trace=None, device=None):
        token = trace and token_of(trace.id)
        posted = PostedEvent(user, item, event, START + 3600 * hours, trace_token=token, visitor_id=device)
        with self.home.state.write() as db:
            Batch.of([posted], {}, DAYS.stop * DAY).write(db)

    def goals(self):
        """The finishes and conversions of each client that has any, which the report must agree with."""
        self.assert_as_reported()
        found = self.running("client", "finishes", "conversions")
        return {name: counts for (_, name), counts in found.items() if any(counts)}

    def load(self, trace, item, event="click", *options):
        row = f"ada,{item},{event},{token_of(trace.id)},2025-03-03"
        self.site.load("events", f"user_id,item_id,event,trace_token,timestamp\n{row}\n", *options)

    def running(self, dimension, *measures):
        count_all(self.site.home)
        with self.home.state.read() as db:
            found = totals_by_day(db, dimension, DAYS)
        return {(day, name): tuple(rest) for day, name, *rest in found.select("day", "name", *measures).iter_rows()}

    def clicks(self):
        return +Counter({name: clicks for (_, name), (clicks,) in self.running("item", "clicks").items()})

    def assert_as_reported(self):
        totals = item_totals(self.site.home, ["client", "source"])
        for dimension in ("client", "source", "item"):
            rows = rates(totals, ["day", dimension]).select("day", dimension, *COUNTS).iter_rows()
            assert self.running(dimension, *COUNTS) == {(day, name or ""): tuple(rest) for day, name, *rest in rows}


@pytest.fixture
def lists(site):
    return Lists(site)


def test_any_order_of_traces_feedback_and_interrupted_counts_gives_the_reports_totals(site, storage, monkeypatch):
    for size in ("running_totals._TRACES_AT_A_TIME", "feedback._EVENTS_AT_A_TIME"):
        monkeypatch.setattr(f"suggestry.analytics.{size}", 4)
    site.configure(storage())
    lists, chance, items = Lists(site), random.Random(0), [*"abcde", "é" * 1000]
    routes, clients = ["popular"] * 4 + ["who_to_follow"], ["web", "app", None]
    traces = [
        lists.make(chance.uniform(0, 20), chance.sample(items, 3), chance.choice(clients), chance.choice(routes))
        for _ in range(20)
    ] + [lists.make(24 + hour, items[:3]) for hour in range(10)]
    acts = [(lists.store, trace) for trace in traces]
    acts += [(lists.post, chance.choice(traces), chance.choice(items), kind) for kind in ["click", "save", "view"] * 30]
    unfinished = []

    def count_a_little():
        unfinished.extend([count_lists(lists.home.state, ()), count_feedback(lists.home, {}, ())])
        for steps in chance.sample(unfinished, 2):
            list(islice(steps, 2))

    acts += [(count_a_little,)] * 25
    for act, *arguments in chance.sample(acts, len(acts)):
        act(*arguments)
    with ThreadPoolExecutor() as pool:
        list(pool.map(count_all, [lists.home] * 3))
    lists.assert_as_reported()
    with lists.home.state.read() as db:
        top = [(item, *counts[2:]) for item, counts in top_items(db, "clicks", DAYS, 3).items()]
    reported = rates(item_totals(lists.home, []), ["item"])
    assert [clicks for _, _, clicks, *_ in top] == reported["clicks"].head(3).to_list()
    assert set(top) <= set(reported.select("item", *COUNTS).iter_rows())


def test_lists_and_fallbacks_are_counted_once_even_if_a_trace_is_written_twice(lists):
    first = lists.store(lists.make(2, "ab"))
    count_all(lists.home)
    for trace in (first, lists.make(1, "", fallback=True), lists.make(3, "a", route="notifications")):
        lists.store(trace)
    assert lists.running("client", "lists", "fallbacks", "served") == {(MONDAY.date(), "web"): (2, 1, 2)}


def test_made_up_clients_share_one_row_and_crowd_out_no_configured_or_established_one(site, storage, monkeypatch):
    for limit in ("_CLIENTS_A_DAY", "_ESTABLISHED_CLIENTS"):
        monkeypatch.setattr(f"suggestry.analytics.running_totals.{limit}", 3)
    site.configure(storage() + "\n[clients.app]\ndithering = 2\n")
    lists = Lists(site)
    with lists.home.state.write() as db:
        save_rule(db, "one", Cap("source", 1, client="ruled"), "ops", START)
    lists.store(lists.make(0, "a", "small"))
    for day in range(1, 5):
        for number in [*range(8)] * 2:
            junk = lists.store(lists.make(24 * day, "a", f"junk-{day}-{number}"))
        count_all(lists.home)
        lists.post(junk, "a")
        for client in ("small", *(["app", "ruled", "email", None] if day == 4 else [])):
            lists.store(lists.make(24 * day + 1, "a", client))
        count_all(lists.home)
    found = lists.running("client", "lists", "clicks")
    last_day = max(day for day, _ in found)
    assert {name: counts for (day, name), counts in found.items() if day == last_day} == {
        **{f"junk-4-{number}": (2, 0) for number in range(3)},
        **dict.fromkeys(["small", "app", "ruled", "email", ""], (1, 0)),
        "(other)": (10, 1),
    }


def test_imported_feedback_counts_and_what_is_undone_replaced_or_withdrawn_does_not(lists, site):
    trace = lists.store(lists.make(1, "abcd"))
    lists.load(trace, "a")
    lists.post(trace, "a")
    lists.load(trace, "b")
    assert lists.clicks() == {"a": 1, "b": 1}
    site("undo-import", 2)
    assert lists.clicks() == {"a": 1}
    lists.load(trace, "c", "tap", "--replace")
    site("withdraw-post", site("posts", "--json").json["posts"][0]["id"])
    assert lists.clicks() == {}
    site.configure('[events.names]\nTap = "click"')
    assert lists.clicks() == {"c": 1}
    lists.assert_as_reported()


def test_counting_again_keeps_the_clicks_of_erased_readers_and_of_expired_traces(lists, site):
    early, late, next_day = (lists.store(lists.make(hours, items)) for hours, items in [(1, "a"), (9, "b"), (30, "xc")])
    lists.post(early, "a")
    lists.post(late, "b")
    lists.post(next_day, "c", user="erased-reader")
    lists.post(lists.store(lists.make(31, ["erased-reader"], route="notifications")), "erased-reader")
    begin_build(lists.home)
    assert lists.clicks() == {"a": 1, "b": 1, "c": 1}
    lists.tracer.expire(1, START + DAY + 5 * 3600)
    with lists.home.state.write() as db:
        request_erasure(db, "erased-reader")
    finish_erasures(lists.home)
    site.configure('[events.names]\nTap = "click"')
    assert lists.clicks() == {"a": 1, "b": 1, "c": 1}
    assert places_with(site, "erased-reader") == set()


def test_the_totals_outlive_their_traces_in_bounded_room_and_are_backed_up(lists, site, tmp_path):
    for days, item in ((0, "a"), (100, "b")):
        lists.post(lists.store(lists.make(24 * days, item)), item)
        lists.tracer.expire(30, START + days * DAY)
        keep_totals(lists.home)
    with lists.home.state.read() as db:
        assert db.scalar(select(func.count()).select_from(feedback)) == 1
    site("backup", tmp_path / "backup")
    (restored := Site(tmp_path / "restored"))("restore", tmp_path / "backup")
    for each in (lists, Lists(restored)):
        assert list(each.running("client", "lists", "clicks").values()) == [(1, 1), (1, 1)]
        assert each.clicks() == {"b": 1}


@pytest.mark.parametrize("seed", range(3))
def test_goals_go_to_the_readers_latest_click_in_whatever_order_the_events_come(site, storage, seed):
    site.configure(storage())
    lists = Lists(site)
    first, second, third, late, shared = traces = [
        lists.make(1, "ab", client) for client in ("first", "second", "third", "late", "shared")
    ]
    events = [
        (2, "phone", "click", "a", first),
        (3, "phone", "click", "a", second),
        (4, "laptop", "click", "b", third),
        (5, "ada", "sign_in", None, None, "phone"),
        (5, "ada", "sign_in", None, None, "laptop"),
        (6, "ada", "finish", "a"),
        (100, "phone", "convert"),
        (101, "ada", "click", "b", first),
        # Past both windows.
        (2, "bo", "click", "a", late),
        (27, "bo", "finish", "a"),
        (171, "bo", "convert"),
        # Once a second account has used a device, its clicks are nobody's.
        (2, "cy", "sign_in", None, None, "kiosk"),
        (3, "di", "sign_in", None, None, "kiosk"),
        (4, "kiosk", "click", "a", shared),
        (5, "cy", "convert"),
        (5, "di", "finish", "a"),
    ]
    acts = [*((lists.store, trace) for trace in traces), *((lists.act, *event) for event in events)]
    for act, *arguments in random.Random(seed).sample(acts, len(acts)):
        act(*arguments)
        count_all(lists.home)
    assert lists.goals() == {"second": (1, 0), "third": (0, 1)}


def test_an_undone_goal_leaves_the_totals_and_an_erased_readers_goals_stay_without_them(lists, site):
    web, app = (lists.store(lists.make(1, "ab", client)) for client in ("web", "app"))
    lists.act(2, "phone", "click", "a", web)
    lists.act(3, "ada", "finish", "a", device="phone")
    lists.act(4, "ada", "convert")
    lists.act(2, "bo", "click", "b", app)
    site.load("events", "user_id,item_id,event,timestamp\nbo,,convert,2025-03-04\n")
    assert lists.goals() == {"web": (1, 1), "app": (0, 1)}
    assert "1 finished read and 2 conversions" in site("report").out
    assert site("sql", "SELECT item_id FROM served WHERE finishes", "--json").json == [{"item_id": "a"}]
    with lists.home.state.write() as db:
        request_erasure(db, "ada")
    finish_erasures(lists.home)
    site("undo-import", 1)
    assert lists.goals() == {"web": (1, 1)}
    with lists.home.state.read() as db:
        assert len(set(db.scalars(select(feedback.c.reader).where(feedback.c.at > 0)))) == 1
        assert not db.execute(select(sign_ins)).all()


def test_a_click_and_a_sign_in_need_no_time_to_earn_a_conversion(lists, site):
    token = token_of(lists.store(lists.make(1, "ab")).id)
    site.load("events", f"user_id,visitor_id,item_id,event,trace_token\n,phone,a,click,{token}\nada,phone,b,view,\n")
    lists.act(4, "ada", "convert")
    assert lists.goals() == {"web": (0, 1)}
