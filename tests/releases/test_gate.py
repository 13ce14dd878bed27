from datetime import timedelta

import dagster as dg
import polars as pl
import pytest

from checks.review_page import render_review
from definitions import pipeline
from resources.instance import open_instance
from suggestry.bundle.manifests import load_manifest
from suggestry.core.errors import SuggestryError
from suggestry.models.user_cf import UserCF
from suggestry.pipeline.review import review
from suggestry.releases.publishing import approve, publish
from tests.helpers.site import computed, failed

AUTOMATIC = '[releases]\napproval = "automatic"\n'
TOO_STRICT = "[checks]\nmin_recommendations = 1000\n"


def run_only(site, selection):
    with open_instance(site.home) as instance:
        defs = dg.Definitions.merge(pipeline(site.home), dg.Definitions(jobs=[dg.define_asset_job("part", selection)]))
        return defs.resolve_job_def("part").execute_in_process(instance=instance, raise_on_error=False)


def publish_step_alone(site):
    """The refusal, or None if it published."""
    try:
        publish(site.home)
    except SuggestryError as refusal:
        return str(refusal)
    return None


def another_reader(site, library, name):
    site.load("events", f"user_id,item_id\n{name},{library.events['item_id'][1]}\n")


def test_a_candidate_waits_for_a_person_who_is_recorded(waiting):
    assert waiting.run()["status"] == "awaiting_approval"
    assert "awaits approval" in publish_step_alone(waiting)
    assert waiting.live() == waiting.first
    waiting("approve", waiting.second, "--by", "Ada", "--why", "Looks right")
    listed = waiting("releases", "--json").json
    assert [(each["id"], each["status"]) for each in listed["releases"]] == [
        (waiting.second, "live"),
        (waiting.first, "kept"),
    ]
    assert listed["history"][0].items() >= {"who": "Ada", "why": "Looks right"}.items()
    assert listed["history"][0]["at"] > listed["history"][1]["at"]
    assert waiting.run()["status"] == "published"


def test_after_a_failed_check_the_publish_step_alone_is_refused(waiting):
    approve(waiting.home, waiting.second, who="Ada")
    waiting.configure(TOO_STRICT)
    report = waiting.run(status=3)
    assert (report["status"], failed(report)) == ("blocked", {"enough_recommendations"})
    with open_instance(waiting.home) as instance:  # The UI lets anyone do this.
        for check in ("enough_recommendations", "approval"):
            key = dg.AssetKey("validated_recommendations")
            instance.report_runless_asset_event(dg.AssetCheckEvaluation(key, check, passed=True))
    assert "enough_recommendations" in publish_step_alone(waiting)
    waiting("approve", waiting.second, status=3)
    assert waiting.live() == waiting.first


def test_a_check_that_a_run_leaves_out_has_not_passed(waiting):
    waiting.configure("[checks]\nmax_fall = 0.31")
    left_out = dg.AssetCheckKey(dg.AssetKey("user_cf"), "coverage")
    run_only(waiting, dg.AssetSelection.all_asset_checks() - dg.AssetSelection.checks(left_out))
    refusal = waiting("approve", waiting.second, "--waive", "user_cf.coverage", "--why", "No time", status=3).err
    assert "user_cf.coverage: Not run" in refusal
    assert waiting.run()["status"] == "awaiting_approval"


def test_an_approval_does_not_carry_over_to_new_content(waiting, library):
    approve(waiting.home, waiting.second, who="Ada")
    another_reader(waiting, library, "late")
    assert waiting.run()["status"] == "awaiting_approval"
    assert "awaits approval" in publish_step_alone(waiting)
    assert "A later build has replaced" in waiting("approve", waiting.second, status=1).err
    assert waiting.live() == waiting.first
    replaced = waiting("review", waiting.second, "--json").json
    assert "a later build replaced it before it could go live" in replaced["warnings"][0]
    assert (replaced["status"], replaced["choices"]["approve"], replaced["choices"]["reject"]) == (None, False, False)
    assert len(replaced["verdicts"]) == len(waiting("review", "--json").json["verdicts"])


def test_an_approval_is_used_once(waiting):
    waiting("approve", waiting.second)
    waiting("undo-import", 5)
    assert waiting.release() == waiting.first
    waiting("undo-import", 5, "--redo")
    assert waiting.run().items() >= {"candidate": waiting.second, "status": "awaiting_approval"}.items()


@pytest.mark.slow
def test_an_approval_lapses_when_the_live_release_changes(waiting, library):
    waiting("approve", waiting.second)
    another_reader(waiting, library, "late")
    approve(waiting.home, waiting.run()["candidate"], who="Ada")
    waiting("rollback")
    assert waiting.run()["status"] == "awaiting_approval"
    assert waiting.live() == waiting.first


def test_a_withdrawn_release_does_not_return_by_itself(waiting):
    waiting.configure(AUTOMATIC)
    assert waiting.run()["status"] == "published"
    waiting("rollback", "--why", "Complaints")
    assert waiting.run()["status"] == "rejected"
    assert "withdrawn" in publish_step_alone(waiting)
    assert "withdrawn" in waiting("approve", waiting.second, status=1).err
    assert "<form" not in render_review(review(waiting.home))
    assert "no earlier release" in waiting("rollback", status=1).err
    assert waiting.live() == waiting.first
    waiting("rollback", waiting.second)
    assert waiting.live() == waiting.second


def test_rollback_is_no_way_round_the_gate(waiting):
    assert "never been live" in waiting("rollback", waiting.second, status=1).err


def test_automatic_approval_overrides_neither_a_check_nor_a_person(waiting):
    waiting.configure(AUTOMATIC + TOO_STRICT)
    waiting.run(status=3)
    waiting("reject", waiting.second, "--why", "Odd lists")
    waiting.configure(AUTOMATIC)
    report = waiting.run()
    assert (report["status"], waiting.live()) == ("rejected", waiting.first)
    assert "Odd lists" in report["summary"]


def test_overturning_a_rejection_takes_a_name_and_a_reason(waiting):
    waiting("reject", waiting.second, "--why", "Odd lists")
    for options in ([], ["--by", "Ada"], ["--why", "I was wrong"]):
        assert "your name and a reason" in waiting("approve", waiting.second, *options, status=1).err
    assert "Say who" in waiting("approve", waiting.second, "--by", " ", "--why", "I was wrong", status=1).err
    waiting("approve", waiting.second, "--by", "Ada", "--why", "I was wrong")
    assert waiting.live() == waiting.second


def test_a_quality_check_can_be_waived_with_a_reason(waiting):
    waiting.configure(TOO_STRICT)
    waiting.run(status=3)
    assert "Say why" in waiting("approve", waiting.second, "--waive", "enough_recommendations", status=1).err
    assert "nearest is 'enough_users'" in waiting("approve", waiting.second, "--waive", "enough_user", status=1).err
    waiting("approve", waiting.second, "--waive", "enough_recommendations", "--why", "A small catalogue")
    assert "waiving enough_recommendations" in waiting("releases").out
    assert waiting.run()["status"] == "published"


@pytest.mark.slow
def test_an_integrity_check_cannot_be_waived_and_the_fix_reruns_only_its_part(released, monkeypatch):
    propose = UserCF.propose
    with monkeypatch.context() as broken:
        broken.setattr(UserCF, "propose", lambda *given: propose(*given).with_columns(score=pl.lit(float("inf"))))
        released.configure("[models.user_cf]\nneighbours = 20")
        report = released.run(status=3)
    assert failed(report) == {"user_cf.finite_scores"}
    refusal = released("approve", report["candidate"], "--waive", "user_cf.finite_scores", "--why", "Eh", status=3)
    assert "cannot be waived" in refusal.err
    found = review(released.home)
    assert (found.choices.approve, found.choices.reject) == (False, True)
    assert [line.partition(":")[0] for line in found.changes.settings] == ["models.user_cf.neighbours"]
    assert found.changes.data == found.changes.code == []
    released.configure("[models.user_cf]\nneighbours = 21")
    assert {node.partition("[")[0] for node in computed(released.run())}.isdisjoint({"snapshots", "ease", "popular"})


@pytest.mark.slow
def test_lost_input_blocks_and_says_what_to_look_at(released, library):
    released.load("events", library.events[::4], "--replace", "--force")
    out = released("run", status=3).out
    assert "input_volume: The input has shrunk: events fell from" in out
    assert "suggestry imports" in out


@pytest.mark.slow
def test_yesterdays_file_with_five_sixths_missing_blocks(released, library):
    last_day = library.events.filter(pl.col("timestamp").dt.date() == pl.col("timestamp").dt.date().max())
    released.load("events", last_day[::6].with_columns(pl.col("timestamp") + timedelta(days=1)))
    assert "input_volume: The input has shrunk: the day to 2026-01-01 " in released.run(status=3)["summary"]


@pytest.mark.slow
def test_a_candidate_is_not_published_over_a_later_takedown(waiting):
    item = waiting.lists("--candidate", waiting.second)["item_id"][0]
    waiting.load("items", f"item_id,hidden\n{item},true\n")
    assert "A new build would differ, starting at raw_items" in waiting("review").out
    assert "was hidden after this candidate was built" in waiting("approve", waiting.second, status=1).err
    waiting.release()
    assert item not in waiting.lists()["item_id"]


def test_a_damaged_live_release_does_not_stop_its_replacement(waiting):
    with waiting.home.state.read() as db:
        (waiting.path / "lake" / load_manifest(db, waiting.first).main.key).unlink()
    waiting.home.lake.trim_cache(set())
    assert "The live release cannot be shown" in waiting("review").out
    waiting("approve", waiting.second)


def test_a_damaged_candidate_is_not_published(waiting):
    with waiting.home.state.read() as db:
        path = waiting.path / "lake" / load_manifest(db, waiting.second).main.key
    path.write_bytes(path.read_bytes()[:-9])
    assert "has changed since it was written" in waiting("approve", waiting.second, status=1).err
    assert waiting.live() == waiting.first
    path.unlink()
    assert waiting.run()["status"] == "published"


def test_a_failed_run_is_reported_and_a_sites_text_stays_text(site, webhook):
    site.configure(webhook.setting)
    site.load("events", "user_id,item_id,event\nu,x,<!channel>\n")
    assert "error" in site.run(status=1)
    (text,) = webhook.texts
    assert "&lt;!channel&gt;" in text


@pytest.mark.parametrize("command", ["approve", "review", "rollback"])
def test_an_unknown_candidate_is_refused(released, command):
    assert "no candidate or release 'nope'" in released(command, "nope", status=1).err
