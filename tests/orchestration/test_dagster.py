"""The jobs, sensors and schedule, and what the UI is given to show."""

import json
import os
import re
import time
from collections import Counter
from urllib.parse import parse_qs

import boto3
import dagster as dg
import pytest

from assets.verdicts import data_version, latest_materialization
from resources.instance import open_instance
from suggestry.pipeline.build import Build
from suggestry.storage.artifacts.nodes import Node
from tests.helpers.deployment import Deployment
from tests.helpers.queries import plan_of, standard
from tests.helpers.service import in_process
from tests.helpers.site import Site, computed


@pytest.fixture
def deployment(waiting):
    with open_instance(waiting.home) as instance:
        yield Deployment(waiting, instance)


def drop(site, name, content, age=60):
    path = site.home.folder("inbox", "events") / name
    path.write_text(content)
    os.utime(path, (time.time() - age,) * 2)


def test_every_asset_shows_a_description_a_row_count_a_schema_and_its_lineage(waiting, deployment, library):
    with in_process(waiting) as service:
        service.now = time.time()
        service.get("popular")
    assert deployment.launch("keep_click_through").success
    rows = {}
    for spec in deployment.defs.resolve_all_asset_specs():
        shown = deployment.instance.get_latest_materialization_event(spec.key).asset_materialization
        assert "row per" in spec.description
        rows[spec.key.to_user_string()] = shown.metadata["dagster/row_count"].value
        assert shown.metadata["dagster/column_schema"].value.columns
        assert ("dagster/column_lineage" in shown.metadata) is bool(spec.deps)
        assert shown.tags["dagster/data_version"]
    assert (rows["raw_items"], rows["filtered_users"]) == (library.items.height, library.users.height)
    assert rows["ranked_recommendations"] > rows["validated_recommendations"] > library.users.height


def test_each_day_shows_its_own_version_after_a_build_and_after_the_materialize_button(waiting, deployment):
    build, key = Build(waiting.home), dg.AssetKey("filtered_events")
    days = build.partitions("filtered_events")

    def assert_shown(instance):
        assert instance.get_materialized_partitions(key) == set(days)
        for node in (Node("filtered_events", day) for day in days):
            shown = latest_materialization(instance, node)
            assert data_version(shown) == build.records[node].result.hash
            of_run = instance.all_logs(shown.run_id, dg.DagsterEventType.ASSET_MATERIALIZATION)
            assert shown.event_log_entry in of_run
        assert instance.get_latest_materialization_event(key) == instance.fetch_materializations(key, 1).records[0][1]

    assert_shown(deployment.instance)
    every = {"dagster/asset_partition_range_start": days[0], "dagster/asset_partition_range_end": days[-1]}
    assert deployment.materialize("filtered_events", tags=every).success
    assert_shown(deployment.instance)


@pytest.mark.parametrize(
    "entry",
    [
        "# Makes the event log several times quicker on SQLite.\n"
        "instance_class:\n  module: resources.event_log\n  class: Instance\n",
        'instance_class:\n    class: Instance\n    module: "resources.event_log"\n',
        "instance_class: {module: resources.event_log, class: Instance}\n",
    ],
)
def test_a_dagster_yaml_loses_the_instance_class_of_earlier_versions_and_nothing_else(site, entry):
    before, after = "telemetry:\n  enabled: false\n\n", "# Ours.\nnux:\n  enabled: false\n"
    (path := site.home.folder("dagster") / "dagster.yaml").write_text(before + entry + after)
    with open_instance(site.home) as instance:
        assert type(instance) is dg.DagsterInstance
    assert path.read_text() == before + after


def test_dagsters_log_holds_no_users_rows(waiting):
    logs = b"".join(path.read_bytes() for path in (waiting.path / "dagster").rglob("*") if path.is_file())
    assert b"filtered_events" in logs
    assert b"reader-" not in logs


def test_a_decision_from_the_ui_is_published_by_the_sensor(waiting, deployment):
    assert deployment.tick("publish_when_approved") == []
    assert not deployment.decide(candidate=waiting.second, decision="reject").success
    assert not deployment.decide(candidate=waiting.second, decision="approve", compared_with="another").success
    assert deployment.decide(candidate=waiting.second, decision="reject", why="Not yet").success
    assert deployment.tick("publish_when_approved") == []
    assert deployment.decide(
        candidate=waiting.second, decision="approve", why="Now", compared_with=waiting.first
    ).success
    assert waiting.live() == waiting.first
    (run,) = deployment.tick("publish_when_approved")
    assert run.success
    assert waiting.live() == waiting.second


@pytest.mark.slow
def test_the_sensor_builds_what_is_out_of_date_even_when_it_comes_round_again(waiting, deployment):
    assert deployment.tick("build_when_out_of_date") == []
    for dithering in (3, 4, 3):
        waiting.configure(f"[clients.email]\ndithering = {dithering}")
        (run,) = deployment.tick("build_when_out_of_date")
        assert run.success
        assert computed(waiting("plan", "--json").json) == set()


def test_a_build_that_fails_is_reported_and_not_started_over_and_over(waiting, deployment, webhook, monkeypatch):
    waiting.configure(webhook.setting + "[models.user_cf]\nneighbours = 3")
    monkeypatch.setattr("suggestry.models.user_cf.UserCF.prepare", lambda self: 1 / 0)
    (run,) = deployment.tick("build_when_out_of_date")
    assert deployment.tick("build_when_out_of_date") == []
    assert not run.success
    for webhook.status in (503, 200, 200):
        deployment.tick("report_failures")
    (text,) = webhook.texts
    assert "ZeroDivisionError" in text


@pytest.mark.slow
def test_the_inbox_takes_finished_files_and_sets_bad_ones_aside(waiting, deployment, webhook, library):
    waiting.configure(webhook.setting + '[inbox.map.events]\nuser_id = "who"')
    drop(waiting, "arriving.csv", "who,item_id\nhalf", age=0)
    drop(waiting, "upload.csv.part", "who,item_id\nhalf")
    assert deployment.tick("import_inbox") == []
    (waiting.path / "inbox/events/arriving.csv").unlink()
    drop(waiting, "bad.csv", "who,item_id\n,x\n")
    drop(waiting, "good.csv", f"who,item_id\ndropped,{library.events['item_id'][0]}\n")
    (run,) = deployment.tick("import_inbox")
    report = waiting.run()
    assert run.success
    assert report["computed"] == []
    assert "dropped" in waiting.lists("--candidate", report["candidate"])["user_id"]
    assert [path.name for path in (waiting.path / "inbox/events").iterdir()] == ["upload.csv.part"]
    assert "line 2, column who" in next((waiting.path / "inbox/refused/events").glob("*.error.txt")).read_text()
    assert "bad.csv" in webhook.texts[0]


@pytest.mark.slow
def test_the_daily_schedule_and_latest_take_in_the_inbox(waiting, deployment, library):
    for reader in ("nightly", "by-hand"):
        drop(waiting, "day.csv", f"user_id,item_id\n{reader},{library.events['item_id'][0]}\n")
        assert waiting.run()["computed"] == []
        if reader == "nightly":
            deployment.schedule("daily_build")
        report = waiting.run("--latest") if reader == "by-hand" else waiting.run()
        assert reader in waiting.lists("--candidate", report["candidate"])["user_id"]


def test_publishing_a_candidate_that_awaits_approval_does_nothing_and_is_no_failure(waiting, deployment):
    assert deployment.launch("publish").success
    assert waiting.live() == waiting.first


def test_a_run_on_any_cut_shows_the_checks_of_serve(deployment):
    key = dg.AssetCheckKey(dg.AssetKey("user_cf"), "enough_users")
    of_serve = deployment.instance.get_latest_asset_check_evaluation_record(key).evaluation.description
    both = {"dagster/asset_partition_range_start": "serve", "dagster/asset_partition_range_end": "eval"}
    for cuts in ({"partition_key": "eval"}, {"tags": both}):
        run = deployment.materialize("user_cf", **cuts)
        shown = deployment.instance.get_latest_asset_check_evaluation_record(key)
        assert (shown.status.name, shown.run_id) == ("SUCCEEDED", run.run_id)
        assert shown.evaluation.description == of_serve


def test_a_blocked_candidate_fails_its_run_and_its_backfill(waiting, deployment, webhook):
    """Dagster fails a backfill only if its runs leave an asset unmaterialized."""
    waiting.configure(webhook.setting + "[checks]\nmin_recommendations = 1000")
    assert not deployment.materialize("validated_recommendations", raise_on_error=False).success
    run = deployment.materialize("validated_recommendations", tags={"dagster/backfill": "b"}, raise_on_error=False)
    assert (run.success, run.get_asset_materialization_events()) == (False, [])
    gate = dg.AssetCheckKey(dg.AssetKey("validated_recommendations"), "approval")
    assert "is blocked" in deployment.instance.get_latest_asset_check_evaluation_record(gate).evaluation.description
    deployment.tick("report_failures")
    (text,) = webhook.texts
    assert "is blocked" in text


def test_built_from_data_links_to_each_days_own_events_filtered_and_raw(deployment):
    published = deployment.instance.get_latest_materialization_event(dg.AssetKey("published_release"))
    table = published.asset_materialization.metadata["built from data"].value
    links = re.findall(r"\[`(\w+_events)\[(.*?)\]`\]\(/assets/\1\?(.*?)\)", table)
    assert Counter(asset for asset, _, _ in links) == {"filtered_events": 5, "raw_events": 5}
    assert all(parse_qs(query)["partitions[]"] == [day] for _, day, query in links)


def test_materializing_the_candidate_computes_only_what_is_due_and_checks_it(waiting, deployment):
    waiting.configure("[models.user_cf]\nneighbours = 40")
    due = computed(waiting("plan", "--json").json)
    events = [
        each.materialization
        for each in deployment.materialize("validated_recommendations").get_asset_materialization_events()
    ]
    made = {each.asset_key.to_user_string() + (f"[{each.partition}]" if each.partition else "") for each in events}
    assert {"user_cf[serve]", "validated_recommendations"} <= made <= due
    assert waiting("plan", "--json").json == {"plan": [], "checks": False}
    assert waiting.live() == waiting.first


def test_the_sensor_undoes_a_check_result_that_the_gate_does_not_have_and_repeats_nothing(deployment):
    key = dg.AssetCheckKey(dg.AssetKey("validated_recommendations"), "enough_users")
    deployment.instance.report_runless_asset_event(dg.AssetCheckEvaluation(*key, passed=False))
    shown = []
    for _ in range(2):
        deployment.tick("show_checks")
        shown.append(deployment.instance.get_latest_asset_check_evaluation_record(key))
    assert (shown[0].evaluation.passed, shown[0].id) == (True, shown[1].id)


def test_a_rollback_shows_the_lineage_of_the_release_that_is_live_again(waiting, deployment):
    def shown():
        event = deployment.instance.get_latest_materialization_event(dg.AssetKey("published_release"))
        return {
            name: event.asset_materialization.metadata[name] for name in ("release", "candidate", "built from data")
        }

    site, first = Site(waiting.folder, history=True), shown()
    site("approve", waiting.second)
    assert "import 5" in shown()["built from data"].value
    site("rollback")
    assert shown() == first


@pytest.mark.slow
def test_the_schedules_the_firehose_sensor_and_the_replay_of_streams_run(site, storage, s3, library):
    delivered = s3()
    plan_of(site.home.folder(), standard(events="implied = { view = 3, save = 4 }"))
    site.configure(storage() + f'[firehose]\nurl = "{delivered}/"\n[streams.queries]\ntaste = "query.toml"\n')
    site.load("events", library.events.head(600))
    record = {
        "user_id": "streamed",
        "item_id": library.events["item_id"][0],
        "timestamp": library.events["timestamp"][599],
    }
    bucket, prefix = delivered.removeprefix("s3://").split("/")
    boto3.client("s3").put_object(Bucket=bucket, Key=f"{prefix}/2024/03/01/09/a", Body=json.dumps(record, default=str))
    with open_instance(site.home) as instance:
        deployment = Deployment(site, instance)
        (taken,) = deployment.tick("import_firehose")
        assert deployment.tick("import_firehose") == []
        runs = [
            taken,
            *map(deployment.schedule, ["daily_build", "daily_click_through"]),
            deployment.launch("replay_streams"),
        ]
        assert [run.success for run in runs] == [True] * 4
        assert instance.get_latest_materialization_event(dg.AssetKey("stream_errors"))
    assert "streamed" in site.lists("--candidate", site.run()["candidate"])["user_id"]
