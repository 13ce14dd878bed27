"""The console's overview, and the record of releases that it sums up."""

from datetime import UTC, datetime, timedelta

from suggestry.analytics.counting import count_all
from suggestry.analytics.dimensions import DayRange
from suggestry.analytics.overview import load_overview
from suggestry.core.times import DAY
from suggestry.storage.eventlog.traces import Trace, Tracer
from tests.helpers.console import signed_in
from tests.helpers.service import in_process
from tests.helpers.site import eventually

NOW = 20_000 * DAY + 3600


def overview(site, days=30, ago=0):
    last = datetime.fromtimestamp(NOW - ago * DAY, UTC).date()
    with site.home.state.read() as db:
        return load_overview(db, NOW, DayRange(last - timedelta(days - 1), last))


def test_the_service_alone_keeps_the_overview_up_with_lists_and_clicks(waiting):
    waiting.configure('[notices]\nui_url = "https://pipeline.example.org/"')
    with in_process(waiting) as service:
        admin = signed_in(service, waiting.key("admin"))
        assert "No list of items was served" in admin.get("/console").text
        listed = service.get("popular", limit=4, client="<b>home</b>")
        service.get("users/reader-0001/who-to-follow", client="<b>home</b>")
        eventually(lambda: "no click has come back" in admin.get("/console").text, seconds=30)
        card = listed["recommendations"][2]["resource"]
        service.post("reader-0001", [card["id"]], "click", trace_token=listed["trace_token"])
        page = eventually(lambda: "Most clicked" in (text := admin.get("/console", days=7).text) and text, seconds=30)
        assert "<dt>Lists</dt><dd>1</dd>" in page
        assert "<dt>Click rate</dt><dd>25.00%</dd>" in page
        assert card["title"] in page
        service.post("reader-0001", [card["id"]], "finish")
        eventually(lambda: "Most finished" in admin.get("/console").text, seconds=30)
        assert "<b>home</b>" not in page
        assert f'href="https://pipeline.example.org/review/{waiting.second}"' in page
        assert waiting.first in page
        assert "Synthetic" not in page
        for wrong in ({"days": 10**9}, {"since": "soon"}, {"since": "0001-01-01"}, {"until": "0001-01-01"}):
            assert admin.get("/console", **wrong).status_code == 400
        editor = signed_in(service, waiting.key("write"))
        assert [editor.get(path).status_code for path in ("/console", "/console/why")] == [403, 403]


def test_a_candidate_waits_only_until_it_is_decided_and_a_rollback_keeps_a_releases_age(waiting, tmp_path):
    assert overview(waiting).waiting == (waiting.second, False)
    published = overview(waiting).publication
    rejecting = waiting.copy(tmp_path / "other")
    rejecting("reject", waiting.second, "--why", "Not yet")
    assert overview(rejecting).waiting is None
    waiting("approve", waiting.second)
    waiting("rollback")
    after = overview(waiting)
    assert (after.waiting, after.publication, after.live.withdraws) == (None, published, waiting.second)


def test_the_period_has_every_day_since_its_first_list_and_says_when_it_is_not_yet_counted(site, storage):
    site.configure(storage())
    tracer = Tracer(site.home.state)
    for ago in (40, 9, 9, 0):
        tracer.record(Trace(tracer.new_id(NOW - ago * DAY), None, None, None, "popular", "r", False, 1, '[["a","s"]]'))
    tracer.flush()
    assert overview(site).is_behind
    count_all(site.home)
    assert not overview(site).is_behind
    assert [each.lists for each in overview(site).everything.by_day] == [2, *[0] * 8, 1]
    assert [overview(site, days).everything.total.lists for days in (7, 30, 90)] == [1, 3, 4]
    assert [(each.name, each.total.lists) for each in overview(site, 1, ago=9).clients.series] == [("default", 2)]


def test_the_demos_home_is_labelled_and_a_site_with_no_release_is_told_what_to_do(site, library):
    library.events.head(5).write_parquet(path := site.folder / "synthetic-events.parquet")
    site("import", "events", path)
    with in_process(site) as service:
        page = signed_in(service, site.key("admin")).get("/console").text
    assert "Synthetic traffic." in page
    assert "No list can be served" in page
