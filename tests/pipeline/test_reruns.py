"""Exactly what each kind of change recomputes, on a history of 110 days."""

import shutil
import signal
from datetime import date, timedelta

import dagster as dg
import polars as pl
import pytest

from assets.partitions import update_partitions
from definitions import everything
from suggestry.data.synthetic.site import generate_site
from suggestry.models.registry import BUILT_IN
from suggestry.pipeline.build import Build
from tests.helpers.site import PROJECT, Site, computed

DAY = date(2025, 12, 10)
THAT_DAY = {f"raw_events[{DAY}]", f"filtered_events[{DAY}]"}
TRAINING = [f"train-{date(2025, 12, 15) - timedelta(weeks=weeks)}" for weeks in range(12)]
EXAMPLES = ("training_examples", "read_examples", "impression_examples")
HOLDING_OUT = ["eval", *TRAINING]
LAST_STEPS = {"ranker", "evaluation", "live_ranker", "ranked_recommendations", "validated_recommendations"}


def on(cuts, *assets):
    return {f"{asset}[{cut}]" for asset in assets for cut in cuts}


def all_of(*cuts):
    of_cuts = on(cuts, "snapshots", *BUILT_IN, *EXAMPLES) - on(["serve"], *EXAMPLES)
    learnt = {"training_rankers", "who_to_follow_ranker"} if TRAINING[0] in cuts else set()
    return of_cuts | learnt | LAST_STEPS | {"who_to_follow"}


def following(model):
    return on(["serve", *HOLDING_OUT], model) | on(HOLDING_OUT, *EXAMPLES) | {"training_rankers"} | LAST_STEPS


# The day is held out by the cut of 8 December, and comes before those after it. The ten earlier cuts stay.
AFTER_THAT_DAY = all_of("serve", "eval", *TRAINING[:2])


@pytest.fixture(scope="module")
def history():
    return generate_site(users=60, items=200, events=4000, days=110)


@pytest.fixture(scope="module")
def built_once(tmp_path_factory, history):
    site = Site(tmp_path_factory.mktemp("built"))
    for table, rows in vars(history).items():
        site.load(table, rows)
    site.first = site.run()
    assert sum(node.startswith("filtered_events") for node in computed(site.first)) == 110
    return site


@pytest.fixture
def built(built_once, tmp_path):
    return built_once.copy(tmp_path)


@pytest.fixture
def that_day(history):
    return history.events.filter(pl.col("timestamp").dt.date() == DAY)


@pytest.fixture
def source(tmp_path):
    """A copy of the project's code, to edit and to put on PYTHONPATH."""
    shutil.copytree(PROJECT / "suggestry", tmp_path / "source" / "suggestry")
    return tmp_path / "source"


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def materialize(site, *assets, **options):
    """As the Materialize button does. The result has what Dagster then shows as each day's `versions`."""
    with dg.DagsterInstance.ephemeral() as instance:
        update_partitions(instance, Build(site.home))
        job = everything(site.home).resolve_implicit_global_asset_job_def()
        keys = [dg.AssetKey(asset) for asset in assets]
        result = job.execute_in_process(instance=instance, asset_selection=keys, raise_on_error=False, **options)
        logged = instance.fetch_materializations(dg.AssetKey("filtered_events"), 100, ascending=True).records
        result.versions = {
            each.partition_key: each.asset_materialization.tags["dagster/data_version"] for each in logged
        }
        return result


def test_nothing_changed(built, built_once):
    assert built("plan", "--json").json == {"plan": [], "checks": False}
    assert built.run() == built_once.first | {"computed": []}


def test_one_old_day_replaced(built, that_day):
    built.load("events", that_day.with_columns(pl.col("item_id").reverse()), "--replace")
    plan = built("plan", "--json").json
    assert [(due["asset"], due["why"]) for due in plan["plan"] if due["ready"]] == [
        ("raw_events", "its imports changed")
    ]
    assert computed(built.run()) == computed(plan) == THAT_DAY | AFTER_THAT_DAY


def test_a_change_only_in_rows_that_the_filter_drops(built, built_once):
    built.load("events", f"user_id,item_id,event,timestamp\nu,,sign_in,{DAY}\nu,,sign_in,2026-01-01\n")
    report = built.run()
    assert computed(report) == THAT_DAY | {"raw_events[2026-01-01]", "filtered_events[2026-01-01]"}
    assert report["candidate"] == built_once.first["candidate"]


def test_a_new_address_stops_at_the_filter(built, history):
    built.load("users", f"user_id,email\n{history.users['user_id'][0]},new@example.org\n")
    assert computed(built.run()) == {"raw_users", "filtered_users"}


@pytest.mark.slow
def test_a_new_user_leaves_the_training_cuts_alone(built):
    built.load("users", "user_id\nnewcomer\n")
    assert computed(built.run()) == {"raw_users", "filtered_users"} | on(HOLDING_OUT, "snapshots") | (
        all_of("serve") - {"ranker", "live_ranker"}
    )


@pytest.mark.slow
def test_tomorrows_build_reuses_the_training_cuts(built, that_day):
    built.load("events", that_day.with_columns(pl.col("timestamp") + timedelta(days=22)))
    assert computed(built.run()) == {"raw_events[2026-01-01]", "filtered_events[2026-01-01]"} | all_of("serve", "eval")


@pytest.mark.slow
def test_a_new_follow_is_ranked_at_once_by_the_same_ranker(built, history):
    built.load("follows", f"user_id,followed_id,timestamp\nnewcomer,{history.users['user_id'][0]},2025-12-31\n")
    assert "who_to_follow" in (again := computed(built.run()))
    assert not again & {"who_to_follow_ranker", "training_rankers"}


@pytest.mark.slow
def test_a_clients_settings_rerun_only_the_last_step(built):
    built.configure("[clients.email]\ndithering = 1")
    assert computed(built.run()) == {"validated_recommendations"}


@pytest.mark.slow
def test_one_models_settings(built):
    built.configure("[models.user_cf]\nneighbours = 3")
    assert "models.user_cf.neighbours" in built("plan").out
    assert computed(built.run()) == following("user_cf")


@pytest.mark.slow
def test_thresholds_rerun_only_the_checks(built):
    built.configure("[checks]\nmin_users_served = 1")
    assert "the checks are due" in built("plan").out
    report = built.run()
    assert computed(report) == set()
    assert any("100% are needed" in check["detail"] for check in report["checks"])


@pytest.mark.slow
def test_one_models_source(built, source):
    edit(source / "suggestry/models/user_cf.py", "** -0.25", "** -0.5")
    assert computed(built.in_new_process("run", "--json", PYTHONPATH=str(source)).json) == following("user_cf") | {
        "who_to_follow_ranker",
        "who_to_follow",
    }


@pytest.mark.slow
def test_code_outside_the_steps_reruns_nothing(built, source):
    edit(source / "suggestry/releases/validation/checks.py", "different items", "distinct items")
    report = built.in_new_process("run", "--json", PYTHONPATH=str(source)).json
    assert computed(report) == set()
    assert any("distinct items" in check["detail"] for check in report["checks"])


@pytest.mark.slow
def test_a_helper_of_a_helper_of_one_model(built):
    (built.path / "numbers_helper.py").write_text("DEPTH = 15\n")
    (built.path / "helper.py").write_text("from numbers_helper import DEPTH\n")
    (built.path / "mine.py").write_text(
        "import helper\n"
        "from suggestry.models.user_cf import UserCF\n"
        "class Mine(UserCF):\n"
        "    def propose(self, users, depth):\n"
        "        return super().propose(users, helper.DEPTH).with_columns(evidence=None)\n"
    )
    built.configure('[models.mine]\nimport_path = "mine:Mine"')
    assert computed(built.run()) == following("mine")
    (built.path / "numbers_helper.py").write_text("DEPTH = 80\n")
    # The training examples come out the same, so what was learnt from those is kept.
    assert computed(built.in_new_process("run", "--json").json) == following("mine") - {"training_rankers"}


@pytest.mark.slow
def test_after_a_failure_only_what_had_not_finished(built, that_day, monkeypatch):
    built.load("events", that_day.with_columns(pl.col("item_id").reverse()))
    with monkeypatch.context() as broken:
        broken.setattr("suggestry.models.content.Content.prepare", lambda self: 1 / 0)
        assert "content[serve] failed with ZeroDivisionError" in built("run", status=1).err
    finished = on(["serve", "eval", *TRAINING[:2]], "snapshots") | on(
        ["serve"], "user_cf", "ease", "hybrid", "similar_items"
    )
    assert computed(built.run()) == AFTER_THAT_DAY - finished


@pytest.mark.slow
def test_ctrl_c_is_no_failure_and_loses_nothing(built, monkeypatch, webhook):
    built.configure(webhook.setting + "[clients.email]\ndithering = 1")
    with monkeypatch.context() as interrupted:
        step = "suggestry.pipeline.steps.candidate.BuiltTables"
        interrupted.setattr(step, lambda *_: signal.raise_signal(signal.SIGINT))
        assert built("run", status=130).err.strip() == ""
    assert webhook.texts == []
    assert computed(built.run()) == {"validated_recommendations"}


@pytest.mark.slow
def test_after_one_asset_was_materialized_by_hand(built):
    built.configure("[models.user_cf]\nneighbours = 3")
    assert materialize(built, "user_cf", partition_key="serve").success
    assert computed(built.run()) == following("user_cf") - {"user_cf[serve]"}


@pytest.mark.slow
def test_a_range_of_days_by_hand_gives_each_its_own_version(built, that_day):
    built.load("events", that_day.with_columns(pl.col("item_id").reverse()))
    days = {"dagster/asset_partition_range_start": "2025-12-09", "dagster/asset_partition_range_end": "2025-12-11"}
    result = materialize(built, "raw_events", "filtered_events", tags=days)
    assert len(set(result.versions.values())) == 3
    assert computed(built.run()) == AFTER_THAT_DAY


@pytest.mark.slow
def test_a_deleted_file_is_made_again_and_nothing_else(built):
    shutil.rmtree(built.path / "lake" / "filtered_events" / str(DAY))
    assert computed(built.run()) == {f"filtered_events[{DAY}]"}


@pytest.mark.slow
def test_a_day_that_is_undone_leaves_the_build(built, built_once, history):
    number = built.load("events", f"user_id,item_id\nu,{history.items['item_id'][0]}\n", "--json").json["id"]
    assert built.run()["candidate"] != built_once.first["candidate"]
    built("undo-import", number)
    assert built.run()["candidate"] == built_once.first["candidate"]
    assert not (built.path / "lake" / "filtered_events" / "undated").exists()


@pytest.mark.slow
@pytest.mark.parametrize("threads", ["1", "5"])
def test_shuffled_rows_and_another_thread_count_give_the_same_candidate(site, released_once, library, threads):
    for table, rows in vars(library).items():
        shuffled = rows.sample(fraction=1, shuffle=True, seed=int(threads))
        site("import", table, site.file(shuffled[::2]), site.file(shuffled[1::2]))
    report = site.in_new_process("run", "--json", POLARS_MAX_THREADS=threads, OMP_NUM_THREADS=threads).json
    assert report["candidate"] == released_once.live()
