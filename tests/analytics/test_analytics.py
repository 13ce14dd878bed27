"""`report`, `sql` and the daily totals, on lists that a worker really served."""

import asyncio
from datetime import UTC, datetime

import dagster as dg
import pytest
from sqlalchemy import func

from definitions import everything
from suggestry.delivery.lists import serve
from suggestry.ingest.posts.writing import PostedEvent
from suggestry.pipeline.build import Build
from suggestry.pipeline.lifecycle import begin_build, conclude
from suggestry.privacy.requests import request_erasure
from suggestry.privacy.scrubbing import finish_erasures
from suggestry.recommend import people, routes
from suggestry.recommend.query import Cursor, Query
from suggestry.storage.eventlog.entries import Follow, Update
from suggestry.storage.eventlog.traces import Trace, token_of
from suggestry.storage.schema import expired_traces, feedback
from tests.helpers.remains import places_with
from tests.helpers.traffic import MONDAY


def figures(site, by, *options):
    """Served, clicks and saves in each group."""
    groups = site("report", "--json", "--by", by, *options).json["by"][by]
    return {group[by]: (group["served"], group["clicks"], group["saves"]) for group in groups}


def select(site, query):
    return [tuple(row.values()) for row in site("sql", query, "--json").json]


def keep(site):
    """Does what the schedule does."""
    defs = everything(site.home)
    job = defs.resolve_job_def(defs.resolve_schedule_def("daily_click_through").job_name)
    with dg.DagsterInstance.ephemeral() as instance:
        (event,) = job.execute_in_process(instance=instance).get_asset_materialization_events()
    return event.materialization


BOTH_DAYS = {"2025-03-03": (6, 2, 1), "2025-03-04": (4, 1, 0)}


def test_each_kind_of_feedback_counts_once_per_served_item_in_every_dimension(released, two_days):
    report = released("report", "--json").json
    counts = {"served": 10, "displayed": 2, "in_view": 1, "clicks": 3, "saves": 1, "finishes": 0, "conversions": 0}
    assert report["total"] == counts | {"click_rate": 0.3, "save_rate": 0.1, "finish_rate": 0, "conversion_rate": 0}
    assert report["denominator"] == "served"
    assert [(each["client"], each["click_rate"]) for each in report["by"]["client"]] == [("email", 0.5), ("web", 0.25)]
    assert figures(released, "device") == {"desktop": (4, 1, 0), "phone": (4, 1, 1), None: (2, 1, 0)}
    assert figures(released, "position") == {1: (3, 2, 1), 2: (3, 1, 0), 3: (2, 0, 0), 4: (2, 0, 0)}
    assert figures(released, "source") == figures(released, "route") == {"popular": (10, 3, 1)}
    assert figures(released, "release") == {released.live(): (10, 3, 1)}
    assert figures(released, "day") == BOTH_DAYS


def test_a_report_crosses_dimensions_and_takes_a_range_of_days(released, two_days):
    (crossed,) = released("report", "--json", "--by", "day", "--by", "client").json["by"].values()
    assert [(each["client"], each["served"]) for each in crossed] == [("email", 2), ("web", 4), ("web", 4)]
    assert figures(released, "day", "--until", "2025-03-03") == {"2025-03-03": (6, 2, 1)}
    assert figures(released, "day", "--since", "2025-03-04") == {"2025-03-04": (4, 1, 0)}
    assert figures(released, "day", "--since", "9999-01-01") == {}
    assert "10 items served, 30.00% clicked, 10.00% saved" in released("report", "--by", "day,client").out
    assert "'client'" in released("report", "--by", "clint", status=2).err
    assert "--until" in released("report", "--since", "2025-03-04", "--until", "2025-03-03", status=2).err


def test_a_report_by_item_puts_the_most_clicked_first_with_its_title(released, traffic, library):
    lists = [traffic.serve(1, 3, client="web"), traffic.serve(25, 3, client="app")]
    first, second, third = traffic.items(lists[0])
    for served in lists:
        traffic.answer(served, 3, "click")
    traffic.answer(lists[1], 2, "save")
    traffic.expire(before_hours=12)
    assert figures(released, "item") == {third: (2, 2, 0), first: (2, 0, 0), second: (2, 0, 1)}
    title = library.items.filter(item_id=third)["title"].item()
    top = released("report", "--json", "--by", "item,client", "--since", "2025-03-04").json["by"]["item,client"][0]
    assert (top["item"], top["client"], top["title"], top["click_rate"]) == (third, "app", title, 1)
    assert title in released("report", "--by", "item").out.splitlines()[2]


def test_days_can_be_named_from_today(released, traffic):
    today = (datetime.now(UTC).date() - MONDAY.date()).days
    for days_ago in (3, 1, 0):
        traffic.serve(24 * (today - days_ago), 1 + days_ago)
    for options, served in [
        (["--since", "yesterday"], 3),
        (["--since", "yesterday", "--until", "yesterday"], 2),
        (["--since", "today"], 1),
        (["--until", "2 days ago"], 4),
    ]:
        assert released("report", "--json", *options).json["total"]["served"] == served
    for mistake in ("last week", "", "2025-02-30", "9999999999 days ago"):
        assert "is not a day" in released("report", "--since", mistake, status=2).err


def test_people_to_follow_do_not_count_among_a_clients_articles(released, traffic):
    asked = Query(4, client="newsfeed", user_id="reader-0001")
    assert len(asyncio.run(serve(traffic.worker, people.who_to_follow, asked)).recommendations) == 4
    traffic.worker.tracer.flush()
    assert "0 items served" in released("report").out
    traffic.answer(traffic.serve(1, 2, client="newsfeed"), 1, "click")
    assert released("report", "--json").json["total"]["click_rate"] == 0.5
    assert figures(released, "client") == {"newsfeed": (2, 1, 0)}
    assert figures(released, "route") == {"popular": (2, 1, 0), "who_to_follow": (4, 0, 0)}
    assert len(figures(released, "item")) == 2
    assert "only in tables by route" in released("report").out


def test_a_list_that_is_held_counts_only_once_its_trace_is_recorded(released, traffic):
    held = []
    asyncio.run(serve(traffic.worker, routes.POPULAR, Query(3, client="email"), hold=held.append))
    traffic.worker.tracer.flush()
    assert figures(released, "client") == {}
    traffic.worker.tracer.record(*held)
    traffic.worker.tracer.flush()
    assert figures(released, "client") == {"email": (3, 0, 0)}


def test_positions_go_on_across_pages_and_the_default_tables_are_short(released, traffic):
    second = traffic.serve(1, 6, cursor=Cursor.decode(traffic.serve(1, 6).next_cursor))
    traffic.answer(second, 1, "click")
    assert select(released, "SELECT position FROM served WHERE clicks") == [(7,)]
    assert "2 more with --by position" in released("report").out


def test_feedback_comes_from_files_too_under_the_sites_own_names(released, traffic):
    released.configure('[events.names]\nTap = "click"\nbookmark = "save"')
    served = traffic.serve(1, 3)
    (first, second, third), token = traffic.items(served), served.trace_token
    traffic.answer(served, 1, "tap")
    rows = [
        f"{first},click,{token},2025-03-05",
        f"{second},TAP,{token},2025-03-05",
        f"{third},bookmark,{token},2020-01-01",
        f"never-served,click,{token},2025-03-05",
        f"{third},click,not a tökèn,2025-03-05",
        f"{third},click,,2025-03-06",
    ]
    released.load("events", "user_id,item_id,event,trace_token,timestamp\n" + "".join(f"v,{row}\n" for row in rows))
    assert figures(released, "position") == {1: (1, 1, 0), 2: (1, 1, 0), 3: (1, 0, 1)}


def test_the_count_is_the_same_in_small_batches(released, traffic, two_days, monkeypatch):
    monkeypatch.setattr("suggestry.analytics.served._TRACES_AT_A_TIME", 1)
    assert figures(released, "day") == BOTH_DAYS
    traffic.expire(before_hours=24)
    assert figures(released, "day") == BOTH_DAYS


def test_totals_outlive_their_traces_and_a_partly_expired_day_does_not_replace_them(released, traffic, two_days):
    keep(released)
    traffic.expire(before_hours=12)
    assert select(released, "SELECT count(*) FROM served") == [(6,)]
    assert figures(released, "day") == BOTH_DAYS
    traffic.answer(traffic.serve(30, 1), 1, "save")
    expected = BOTH_DAYS | {"2025-03-04": (5, 1, 1)}
    assert figures(released, "day") == expected
    keep(released)
    traffic.expire(before_hours=100)
    keep(released)
    assert figures(released, "day") == expected
    assert figures(released, "day", "--until", "2025-03-03") == {"2025-03-03": (6, 2, 1)}


def count_rows(site, table):
    with site.home.state.read() as db:
        return db.scalar(func.count().select().select_from(table))


def test_a_run_alone_keeps_the_totals_however_late_it_comes(released, traffic, two_days):
    for hours, waiting in ((12, 1), (24, 0), (24 * 500, 0)):
        traffic.expire(before_hours=hours)
        assert figures(released, "day") == BOTH_DAYS
        conclude(Build(released.home))
        assert figures(released, "day") == BOTH_DAYS
        assert count_rows(released, expired_traces) == waiting


def test_expired_traces_name_no_reader_and_take_bounded_room(released, traffic, monkeypatch, caplog):
    monkeypatch.setattr("suggestry.storage.eventlog.expired_traces._MOST_BYTES", 500)
    for day in range(10):
        traffic.serve(24 * day, 3)
        traffic.expire(before_hours=24 * day + 1)
    assert 0 < count_rows(released, expired_traces) < 10
    assert "2025-03-12" in figures(released, "day")
    assert "dropped uncounted" in caplog.text
    assert "expired_traces" not in places_with(released, "visitor")


@pytest.mark.parametrize("expired_hours", [0, 24])
def test_an_erasure_changes_no_rate(released, traffic, two_days, expired_hours):
    tracer, listed = traffic.worker.tracer, '[["visitor","circle"],["bo","circle"]]'
    suggesting = tracer.new_id(MONDAY.timestamp())
    tracer.record(Trace(suggesting, "ada", None, None, "who_to_follow", "r", False, 1, listed))
    tracer.flush()
    traffic.post(PostedEvent("ada", "visitor", "click", trace_token=token_of(suggesting)))
    traffic.expire(before_hours=expired_hours)
    before = released("report", "--json").json
    assert sum(route["clicks"] for route in before["by"]["route"]) == 4
    with released.home.state.write() as db:
        request_erasure(db, "visitor")
    assert released("report", "--json").json == before
    assert "visitor" not in released("sql", "FROM served", "--json").out
    finish_erasures(released.home)
    assert released("report", "--json").json == before
    assert places_with(released, "visitor").isdisjoint({"traces", "expired_traces"})
    traffic.expire(before_hours=100)
    conclude(Build(released.home))
    assert released("report", "--json").json == before
    assert count_rows(released, feedback) == 0


def test_late_feedback_reaches_a_day_that_has_been_kept(released, traffic):
    served = traffic.serve(1, 2)
    keep(released)
    traffic.answer(served, 2, "click")
    assert figures(released, "day") == {"2025-03-03": (2, 1, 0)}


def test_the_asset_describes_itself_and_a_build_neither_computes_nor_prunes_it(released, traffic):
    traffic.serve(1, 3)
    shown = keep(released).metadata
    assert shown["dagster/row_count"].value == 3
    assert "user_id" not in [column.name for column in shown["dagster/column_schema"].value.columns]
    assert "clicks" in shown["dagster/column_lineage"].value.deps_by_column
    traffic.expire(before_hours=100)
    assert released.run()["computed"] == []
    assert figures(released, "day") == {"2025-03-03": (3, 0, 0)}


def test_posts_count_the_same_once_a_build_has_taken_them_in(released, two_days):
    traced = "SELECT count(*) FROM events WHERE user_id = 'visitor'"
    assert select(released, traced) == [(9,)]
    begin_build(released.home)
    assert select(released, traced) == [(9,)]
    assert figures(released, "day") == BOTH_DAYS


def test_a_lost_file_of_totals_is_reported_and_the_traces_still_count(released, two_days, caplog):
    (released.path / "lake" / keep(released).metadata["file"].value).unlink()
    assert figures(released, "day") == BOTH_DAYS
    assert "is missing" in caplog.text


def test_an_empty_home_has_an_empty_report_and_empty_views(site):
    site.configure("")
    assert site("report").out == "Nothing has been served yet.\n"
    assert site("report", "--json").json["total"]["click_rate"] is None
    assert keep(site).metadata["dagster/row_count"].value == 0
    for view in ("events", "items", "users", "follows", "served", "click_through"):
        assert select(site, f"SELECT count(*) FROM {view}") == [(0,)]
    assert "nothing has been published" in site("sql", "FROM recommendations", status=1).err


def test_sql_joins_views(released, two_days):
    joined = "SELECT count(title), sum(clicks) FROM Served JOIN items USING (item_id)"
    assert select(released, joined) == [(10, 3)]
    assert select(released, "SELECT sum(served), sum(saves) FROM click_through") == [(10, 1)]
    assert select(released, "SELECT count(*) FROM recommendations") == [(released.lists().height,)]
    assert "first 1,000 rows" in released("sql", "SELECT rank FROM recommendations").err


def test_sql_sees_posts_and_files_in_the_order_in_which_they_came(released, traffic):
    for entry in (
        Update("users", "ada", {"discipline": "posted", "language": "en", "email": "ada@example.org"}),
        Follow("ada", "bo", 0),
    ):
        asyncio.run(traffic.worker.post(entry))
    released.load("users", "user_id,discipline,language\nada,imported,fr\n")
    asyncio.run(traffic.worker.post(Update("users", "ada", {"language": "de"})))
    (ada,) = released("sql", "FROM users WHERE user_id = 'ada'", "--json").json
    assert ada == {"user_id": "ada", "discipline": "imported", "interests": None, "language": "de", "metadata": None}
    assert select(released, "SELECT followed_id FROM follows WHERE user_id = 'ada'") == [("bo",)]


def test_a_takedown_shows_in_sql_after_its_file_is_replaced(site):
    site.load("items", "item_id,hidden\na,true\nb,false\n")
    site.load("items", "item_id\na\nb\n", "--replace")
    assert select(site, "SELECT item_id FROM items WHERE hidden") == [("a",)]


def test_sql_loads_only_the_views_that_it_selects_from(site):
    site.configure("")
    query = "SELECT count(*) AS recommendations FROM events; SHOW TABLES"
    assert select(site, query) == [("events",)]
    assert not any((site.path / "scratch").iterdir())


def test_sql_has_no_downloads_and_no_files(site):
    site.configure("")
    settings = "SELECT current_setting('autoinstall_known_extensions'), current_setting('enable_external_access')"
    assert select(site, settings) == [(False, False)]
    path = site.file("a\n1\n")
    assert "Permission" in site("sql", f"FROM read_csv('{path}')", status=1).err


def test_a_homes_name_is_not_taken_for_a_pattern(site):
    site = type(site)(site.folder / "site [1] *")
    site.load("events", "user_id,item_id\nada,x\n")
    assert select(site, "SELECT user_id FROM events") == [("ada",)]


def test_any_answer_is_valid_json(site):
    site.configure("")
    query = "SELECT 1.5 AS a, 'nan'::DOUBLE AS a, ['\\xff'::BLOB] AS b, to_timestamp(0) AS c"
    assert site("sql", query, "--json").json == [{"a": 1.5, "a_": None, "b": ["ff"], "c": "1970-01-01T00:00:00Z"}]


@pytest.mark.parametrize(
    ("query", "cause"),
    [("SELEC 1", "syntax error"), ("FROM evnts", "'evnts'"), ("SELECT email FROM users", "email"), ("", "empty")],
)
def test_a_mistake_in_sql_is_a_plain_message_that_lists_the_views(site, query, cause):
    site.configure("")
    message = site("sql", query, status=1).err
    assert cause in message
    assert "events, items, users, follows, served, click_through, recommendations" in message
