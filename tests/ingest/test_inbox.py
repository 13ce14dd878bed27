"""The inbox's options, and what the Dagster UI shows of it."""

import os
import time

import dagster as dg
import polars as pl
import pytest

from definitions import everything
from resources.instance import open_instance
from suggestry.data.tables import ITEMS
from suggestry.ingest.current import current_events, current_rows
from suggestry.ingest.files.inbox import empty_inbox, unreported_receipts
from tests.helpers.browser import browser_page
from tests.helpers.site import eventually


def drop(site, name, content):
    (path := site.home.folder("inbox") / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    os.utime(path, (time.time() - 60,) * 2)


def day(*users):
    return "user_id,item_id,timestamp\n" + "".join(f"{user},x,2024-03-01\n" for user in users)


def users(site):
    empty_inbox(site.home)
    return sorted(pl.concat(current_events(site.home))["user_id"])


def reasons(site):
    return "".join(path.read_text() for path in (site.path / "inbox/refused").rglob("*.error.txt"))


def test_a_fixed_day_replaces_the_old_one_and_a_much_smaller_one_needs_force(site):
    drop(site, "events/day.csv", day(*"abc"))
    assert users(site) == list("abc")
    drop(site, "events/replace/day.csv", day(*"abd"))
    assert users(site) == list("abd")
    drop(site, "events/replace/day.csv", day("e"))
    assert users(site) == list("abd")
    assert "--force is the folder inbox/events/force-replace/" in reasons(site)
    assert "move it from inbox/refused/ to inbox/events/replace/." in reasons(site)
    drop(site, "events/force-replace/day.csv", day("e"))
    assert users(site) == ["e"]


def test_the_settings_give_the_options_of_import(site):
    site.configure("""
        [inbox.events]
        encoding = "cp1252"
        date_order = "dmy"
        skip_bad_rows = true
        columns = ["user_id", "item_id", "timestamp", "site"]
        where = "site = 'live'"
    """)
    drop(site, "events/a.csv", "é,x,01/03/2024,live\nb,x,01/03/2024,test\nc,x,soon,live\n".encode("cp1252"))
    assert users(site) == ["é"]


def test_a_key_that_no_record_has_is_null_but_a_header_must_have_it(site):
    where = "is_test IS NULL AND file.bot IS NULL AND coalesce(context.spam, app.build.n, blank.n, 0) < 1"
    site.configure(
        f'[inbox.events]\nwhere = "{where}"\nsql = "SELECT coalesce(member, who) AS user_id, item_id FROM file"'
    )
    drop(site, "events/a.jsonl", record := '{"who": "a", "item_id": "x", "context": {"ip": "1"}, "blank": null}')
    drop(site, "events/b.csv", "who,item_id\nb,x\n")
    assert users(site) == ["a"]
    assert "is_test" in reasons(site)
    with site.home.state.read() as db:
        assert "No record has app, bot, is_test, member, spam," in unreported_receipts(db)[0].text
    assert (
        "is_test" in site("import", "events", site.file(record, "a.jsonl"), "--where", "is_test IS NULL", status=1).err
    )


def test_a_folder_of_parts_and_a_feed_are_imported(site):
    drop(site, "events/export/1.csv", day("a"))
    drop(site, "events/export/2.csv.part", day("b"))
    drop(site, "items/feed.xml", '<rss version="2.0"><channel><item><guid>x</guid></item></channel></rss>')
    assert users(site) == []
    (site.path / "inbox/events/export/2.csv.part").rename(site.path / "inbox/events/export/2.csv")
    assert users(site) == ["a", "b"]
    assert current_rows(site.home, ITEMS)["item_id"].to_list() == ["x"]


def test_a_report_says_what_was_taken_and_fails_on_a_refusal_without_quoting_rows(site):
    defs = everything(site.home)
    sensor = defs.resolve_sensor_def("report_inbox")
    with dg.DagsterInstance.ephemeral() as instance:

        def reports():
            empty_inbox(site.home)
            requests = sensor.evaluate_tick(dg.build_sensor_context(resources=defs.resources)).run_requests
            job = defs.resolve_job_def(sensor.job_name)
            runs = [job.execute_in_process(instance=instance, raise_on_error=False) for _ in requests]
            return [(run.success, "\n".join(e.user_message for e in instance.all_logs(run.run_id))) for run in runs]

        drop(site, "events/good.csv", day("a", "b"))
        ((success, log),) = reports()
        assert (success, "Imported 2 rows of events from good.csv" in log) == (True, True)
        assert reports() == []
        drop(site, "events/bad.csv", day("a") + "b,x,private-value\n")
        drop(site, "beside.csv", day("c"))
        drop(site, "event/misspelt.csv", day("c"))
        ((success, log),) = reports()
    assert not success
    assert "bad.csv, line 3, column timestamp: (a value) is not a time" in log
    assert "`skip_bad_rows` under [inbox.events]" in log
    assert log.count("is in no table's folder") == 2
    assert ("private-value" in log, "private-value" in reasons(site)) == (False, True)


@pytest.mark.slow
def test_the_dagster_ui_shows_why_a_file_was_refused(site):
    drop(site, "events/monday.csv", "person,item_id\na,x\n")
    with site.server("ui", probe="/server_info") as ui, open_instance(site.home) as instance:
        failed = dg.RunsFilter(job_name="inbox_report", statuses=[dg.DagsterRunStatus.FAILURE])
        (run,) = eventually(lambda: time.sleep(1) or instance.get_runs(failed), seconds=240)
        with browser_page() as page:
            page.goto(f"{ui.base_url}/runs/{run.run_id}")
            shown = page.get_by_text("Refused monday.csv").first.inner_text()
    assert "--map user_id=person" in shown
    assert "[inbox.map.events]" in shown
