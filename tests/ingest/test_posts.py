"""What a post may say, what counts as a retry, and how a post is withdrawn."""

from datetime import UTC, date, datetime, timedelta
from itertools import count, groupby

import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from suggestry.data.cuts import choose_cuts
from suggestry.data.snapshot import Snapshot
from suggestry.ingest.current import current_events
from suggestry.pipeline.build import Build
from suggestry.pipeline.lifecycle import begin_build
from suggestry.storage.artifacts.nodes import SNAPSHOTS, SPARSE, Node, filtered, raw
from suggestry.storage.eventlog.log import end_of_log, read_entries
from suggestry.stream.following import Follower
from tests.helpers.queries import plan_of, standard
from tests.helpers.remains import places_with
from tests.helpers.service import in_process
from tests.helpers.site import Site, eventually

SAVE, REMOVE, LIKE = ({"event": kind} for kind in ("save", "remove", "like"))
FOUR, TWO = {"rating": 4}, {"rating": 2}
USERS = map("user-{}".format, count())


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """With no release, which writing does not need."""
    site = Site(tmp_path_factory.mktemp("posts"))
    site.configure("[events]\nrating_scale = [1, 5]")
    with in_process(site) as service:
        service.site, service.home = site, site.home
        yield service


def send(service, user, *rows):
    return service.client.post("/v1/events", json=[{"user_id": user, "item_id": "x"} | row for row in rows])


def logged(service, user):
    with service.home.state.read() as db:
        return [each for each in read_entries(db, 0, end_of_log(db)) if getattr(each, "user_id", None) == user]


def stored(site):
    return pl.concat(current_events(site.home))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"event": None, "type": "click"}, "nearest column is `event`"),
        ({"event": " ", "verb": "dismiss"}, "no `event`, and 'verb' is no column"),
        ({"event": "click", "traceToken": "t"}, "nearest column is `trace_token`"),
        ({"event": "click", "eventID": "1"}, "nearest column is `event_id`"),
        ({"event": "rate", "raiting": 1}, "nearest column is `rating`"),
        ({"event": "view", "ts": 1767225600}, "nearest column is `timestamp`"),
        ({"rating": 4500}, "runs from 1 to 5"),
        ({"timestamp": 202512}, "from 1980 on"),
        ({"timestamp": 20251340}, "`timestamp` is not"),
    ],
)
def test_a_row_that_would_be_misread_refuses_its_post(service, row, message):
    refusal = send(service, user := next(USERS), SAVE, row)
    assert refusal.status_code == 400
    assert message in refusal.json()["detail"]
    assert "`$[1]`" in refusal.json()["detail"]
    assert logged(service, user) == []


def test_other_keys_are_left_out(service):
    row = {"event": "click", "type": "track", "page": "/", "client_id": 7, "session_id": "s", "traceToken": None}
    send(service, user := next(USERS), row).raise_for_status()
    assert [each.event for each in logged(service, user)] == ["click"]


@pytest.mark.parametrize("digits", [20251230, "20251230", 20251230000000, 1767052800, 1767052800000])
def test_a_date_in_digits_is_that_date(service, digits):
    send(service, user := next(USERS), {"timestamp": digits}).raise_for_status()
    assert logged(service, user)[0].timestamp == datetime(2025, 12, 30, tzinfo=UTC).timestamp() * 1e6


@pytest.mark.parametrize("pause", [0, 1, 140])  # Four posts take less than the time for which a retry is known.
@example(posts=[[SAVE, REMOVE], [SAVE, LIKE, REMOVE]])
@given(st.lists(st.lists(st.sampled_from([SAVE, REMOVE, LIKE, FOUR, TWO]), min_size=1, max_size=4), max_size=4))
def test_the_last_opinion_is_last_in_time_and_a_retry_adds_nothing(service, pause, posts):
    user = next(USERS)
    for rows in posts:
        send(service, user, *rows).raise_for_status()
        service.now += pause / 2
        assert send(service, user, *rows).json()["duplicates"] == len(rows)
        service.now += pause / 2
        events = logged(service, user)
        assert [each.timestamp for each in events] == sorted({each.timestamp for each in events})
        last = events[-1]
        assert (last.rating, last.event == "remove") == (rows[-1].get("rating"), rows[-1] == REMOVE)


def test_a_change_of_mind_reaches_the_rebuild(site):
    at_noon = {"timestamp": "2025-12-30T12:00Z"}
    with in_process(site) as service:
        for name, rows in {"saves": [SAVE, REMOVE, SAVE], "rates": [FOUR, TWO, FOUR]}.items():
            send(service, f"{name} at once", *rows)
            send(service, f"{name} at noon", *(row | at_noon for row in rows))
            for row in rows:
                send(service, f"{name} in turn", row)
        for row in (SAVE, REMOVE | {"event_id": "1"}, SAVE):
            send(service, "mixes", row)
    begin_build(site.home)
    events = stored(site)
    assert [len(list(rows)) for _, rows in groupby(events["user_id"].sort())] == [3] * 7
    assert Snapshot.of(events=events, rating_scale=(1, 5)).likes.nnz == 7


def test_a_retry_is_known_after_other_acts_that_agree_with_it(service):
    user = next(USERS)
    assert [send(service, user, row).json()["duplicates"] for row in (SAVE, LIKE, {"event": "view"}, SAVE)] == [
        0,
        0,
        0,
        1,
    ]


def test_a_change_to_an_erased_user_is_refused(service):
    service.client.delete("/v1/users/gone").raise_for_status()
    changes = [("PUT", "gone"), ("PATCH", "gone"), ("PUT", "gone/follows/ada"), ("PUT", "ada/follows/gone")]
    for method, path in changes:
        refusal = service.client.request(method, f"/v1/users/{path}", json={"discipline": "Botany"})
        assert refusal.status_code == 410
        assert "'gone' has been erased" in refusal.json()["detail"]
    assert service.client.delete("/v1/users/ada/follows/gone").status_code == 204


@pytest.mark.parametrize("depth", [101, 5_000])
@pytest.mark.parametrize(
    "route", ["POST /v1/events", "POST /v1/recommendations", "PUT /v1/items/x", "PATCH /v1/users/x"]
)
def test_deep_json_is_refused_once_the_key_has_been_checked(service, route, depth):
    body = "[" * depth + "]" * depth
    refusal = service.client.request(*route.split(), content=body)
    assert (refusal.status_code, refusal.json()["detail"]) == (400, "A body's JSON may be nested 100 deep.")
    assert service.client.request(*route.split(), content=body, headers={"Authorization": ""}).status_code == 401


def test_the_limit_on_nesting_holds_for_pages_too_and_may_be_reached(service):
    assert service.client.post("/portal/events", content="[" * 5_000 + "]" * 5_000).status_code in (400, 401)
    assert service.client.put("/v1/items/x", content='{"a":' * 100 + "1" + "}" * 100).status_code == 204


def days_of(counts):
    """From the number of events on each day, by its distance from the end of 2025."""
    rows = [(datetime(2025, 12, 31, 12, tzinfo=UTC) + timedelta(day), size) for day, size in sorted(counts.items())]
    days = pl.DataFrame(rows, ["newest", "events"], orient="row")
    return days.with_columns(day=pl.col("newest").dt.date(), visits=pl.col("events"))


@pytest.mark.parametrize(
    "strays",
    [
        dict.fromkeys(range(-1_100, -100), 1),
        dict.fromkeys(range(-110, -10), 1),
        dict.fromkeys(range(-30, -10), 5),
        {-400: 100},
        dict.fromkeys(range(1, 101), 1),
    ],
)
@pytest.mark.parametrize("daily", [150, 5_000])
def test_stray_dates_move_no_cut(daily, strays):
    site = dict.fromkeys(range(-9, 1), daily)
    assert choose_cuts(days_of(site | strays), 0) == choose_cuts(days_of(site), 0)


def test_many_stray_days_share_a_partition_and_lose_nothing(site):
    old = [date(2024, 1, 1) + timedelta(day) for day in range(40)]
    site.load("events", "user_id,item_id,timestamp\n" + "".join(f"u{n},x,2025-12-30\n" for n in range(50)))
    site.load("events", f"user_id,item_id,timestamp\neurydice,x,{old[0]}\n")
    with in_process(site) as service:
        send(service, "eurydice", *({"timestamp": str(day)} for day in old)).raise_for_status()
    begin_build(site.home)
    build, serve = Build(site.home), Node(SNAPSHOTS, "serve")
    assert build.partitions(raw("events")) == ["2025-12-30", SPARSE]
    for node in filter(build.ancestors(serve).__contains__, build.tasks):
        build.compute(node)
    assert build.records[Node(filtered("events"), SPARSE)].result.rows == 40
    assert build.inputs([serve]).read(serve, "days")["day"].to_list() == [*old, date(2025, 12, 30)]


def test_an_erasure_reaches_the_partition_of_stray_days(site):
    old = (date(2024, 1, 1) + timedelta(day) for day in range(40))
    site.load("events", "user_id,item_id,timestamp\n" + "".join(f"eurydice,x,{day}\n" for day in old))
    Build(site.home).compute(Node(raw("events"), SPARSE))
    with in_process(site) as service:
        service.client.delete("/v1/users/eurydice").raise_for_status()
    begin_build(site.home)
    assert places_with(site, "eurydice") == set()


@pytest.mark.parametrize("built", [False, True])
def test_a_post_is_withdrawn_and_can_be_brought_back(site, storage, built):
    def learnt():
        with Follower(site.home, plan_of(site.folder, standard()), {}, "taste") as run:
            run.catch_up()
            run.checkpoint()()
        return run.summary()["events"]

    site.configure(storage())
    with in_process(site) as service:
        for _ in range(2):
            send(service, "good", FOUR, TWO).raise_for_status()
        service.now += 1
        send(service, "bad", FOUR, TWO | {"timestamp": "2001-01-01", "client": "kiosk"})
    (bad,) = site("posts", "--backdated", "--json").json["posts"]
    assert (bad["events"], bad["oldest"], bad["clients"]) == (2, "2001-01-01T00:00:00Z", ["kiosk"])
    assert "kiosk" in site("posts").out
    if built:
        begin_build(site.home)
    assert learnt() == 4
    assert "no post numbered" in site("withdraw-post", bad["id"], bad["id"] + 1, status=1).err

    done = site("withdraw-post", bad["id"], "--json").json
    assert (stored(site)["user_id"].to_list(), learnt()) == (["good"] * 2, 2)
    assert [each["events"] for each in site("posts", "--json").json["posts"]] == [2]
    begin_build(site.home)
    assert Build(site.home).partitions(raw("events")) == ["2026-01-01"]
    assert [(each["rows"], each["undone"]) for each in site("imports", "--json").json["imports"]] in (
        [(2, False), (2, True)],
        [(2, True), (2, False)],
    )
    site("undo-import", done["import_id"], "--redo")
    assert (stored(site).height, learnt()) == (4, 4)


def test_all_that_a_build_took_in_can_be_undone(site):
    with in_process(site) as service:
        send(service, "u", SAVE)
    begin_build(site.home)
    site("undo-import", 1)
    assert stored(site).is_empty()


def test_a_running_service_follows_a_withdrawal(released):
    with in_process(released) as service:
        service.post("reader-0001", [first := service.mine("reader-0001")[0]], "dismiss")
        assert first not in service.mine("reader-0001", limit=100)
        released("withdraw-post", released("posts", "--json").json["posts"][0]["id"])
        eventually(lambda: first in service.mine("reader-0001", limit=100), seconds=30)


def test_another_rating_with_the_same_time_is_no_retry(service):
    user, when = next(USERS), {"timestamp": "2024-03-01"}
    assert [send(service, user, row | when).json()["duplicates"] for row in (FOUR, TWO, TWO)] == [0, 0, 1]
    assert [each.rating for each in logged(service, user)] == [4, 2]


@pytest.mark.parametrize("row", [SAVE, {"event": "view"}, SAVE | {"timestamp": "2024-03-01"}])
def test_a_retry_of_a_withdrawn_post_is_not_stored(service, row):
    service.now += 1
    send(service, user := next(USERS), row)
    service.site("withdraw-post", service.site("posts", "--json").json["posts"][0]["id"])
    assert send(service, user, row).json()["duplicates"] == 1
    assert logged(service, user) == []
