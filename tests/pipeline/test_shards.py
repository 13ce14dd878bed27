"""A build gives one candidate, however it is divided and wherever it is done."""

import gc
import shutil
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import boto3
import pytest
from dagster import AssetKey
from threadpoolctl import threadpool_limits

from cli.processes import free_port, python_module
from resources.instance import open_instance
from suggestry.data.synthetic.site import generate_site
from suggestry.pipeline.build import Build
from suggestry.storage.artifacts.nodes import EXAMPLES, RANKED, Node
from tests.helpers.cluster import running_cluster
from tests.helpers.site import PROJECT, Site, eventually

SMALL_SHARDS = "[compute]\nusers_per_shard = 1024\nitems_per_shard = 1024\n"
WATCHFUL_MODEL = """
from threadpoolctl import threadpool_info
from suggestry.models.popular import Popular

class Watchful(Popular):
    blas_threads = set()

    def prepare(self):
        self.blas_threads.update(each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas")
        super().prepare()
"""
MEETING_MODEL = """
import os, pathlib, time
from suggestry.models.popular import Popular

class Meeting(Popular):
    def fit(self):
        (here := pathlib.Path(__file__).parent).joinpath(f"fitting-{os.getpid()}").touch()
        deadline = time.monotonic() + 120
        while len(list(here.glob("fitting-*"))) < 2:
            assert time.monotonic() < deadline, "No other process fitted meanwhile."
            time.sleep(0.1)
        return super().fit()
"""
LATE_MODEL = """
import pathlib, time
from suggestry.models.popular import Popular

class Late(Popular):
    def fit(self):
        (here := pathlib.Path(__file__).parent).joinpath("fitting").touch()
        while not (here / "erased").exists():
            time.sleep(0.1)
        return super().fit()
"""
HELPED_MODEL = """
import functools, numpy, os, time
from suggestry.core.matrices import products
from suggestry.core.matrices.rows import transposed
from suggestry.core.matrices.spreading import RowWork, spread
from suggestry.models.popular import Popular

def dawdling(owner, **matrices):
    search = products._search(5, **matrices)

    def work(rows):
        if os.getpid() == owner:
            assert rows[0] > 0, "No other worker took the first shard."
            time.sleep(8)
        return search(rows)

    return work

class Helped(Popular):
    def fit(self):
        likes = self.snapshot.likes[:2000]
        load = functools.partial(dawdling, os.getpid())
        return {"near": spread(RowWork(2000, load, {"vectors": likes, "postings": transposed(likes)}))}

class Alone(Popular):
    def fit(self):
        likes = self.snapshot.likes[:2000]
        return {"near": products._search(5, vectors=likes, postings=transposed(likes))(numpy.arange(2000))}
"""


def forget(site, *folders):
    for folder in folders:
        shutil.rmtree(site.path / "lake" / folder)


def on(site, address, wait_seconds=30, storage=""):
    site.configure(f'{storage}{SMALL_SHARDS}scheduler = "{address}"\nwait_seconds = {wait_seconds}')


def move_lake(site, url):
    """To S3. Returns the bucket's objects."""
    bucket = boto3.resource("s3").Bucket(url.split("/")[2])
    for path in filter(Path.is_file, (site.path / "lake").rglob("*")):
        bucket.put_object(Key=path.relative_to(site.path).as_posix(), Body=path.read_bytes())
    shutil.rmtree(site.path / "lake")
    return bucket.objects


def has_tasks(cluster):
    return cluster.client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))


def holds_a_snapshot(cluster):
    time.sleep(1)  # Looking holds the worker's GIL, and would otherwise starve its work.
    return any(cluster.client.run(lambda: any(type(each).__name__ == "Snapshot" for each in gc.get_objects())).values())


@pytest.fixture(scope="module")
def built_once(tmp_path_factory):
    """In one shard."""
    site = Site(tmp_path_factory.mktemp("built"))
    for table, rows in vars(generate_site(users=2500, items=300, events=12_000, days=5)).items():
        site.load(table, rows)
    site.candidate = site.run()["candidate"]
    return site


@pytest.fixture
def built(built_once, tmp_path):
    return built_once.copy(tmp_path)


@pytest.fixture
def due(released):
    """A site with some per-user work to do."""
    forget(released, "ranked_recommendations")
    return released


@pytest.fixture
def cluster(tmp_path):
    with running_cluster(tmp_path) as cluster:
        yield cluster


@pytest.mark.slow
def test_shards_of_different_sizes_in_one_build_give_the_same_candidate(built, built_once):
    built.configure(SMALL_SHARDS)
    forget(built, "user_cf/serve", "ranked_recommendations", "who_to_follow")
    done = built("run", "--json", "--verbose")
    assert "ranked_recommendations: 3 of 3 shards done" in done.err
    ranked = Build(built.home).records[RANKED].result
    assert ranked.rows == built_once.home.lake.read(Build(built_once.home).records[RANKED].result.main).height
    assert done.json["candidate"] == built_once.candidate


@pytest.mark.slow
def test_a_cluster_on_s3_that_loses_a_worker_gives_the_same_candidate(built, built_once, cluster, s3):
    cluster.add_workers(2)
    forget(built, *built.home.settings.models, "snapshots", EXAMPLES, "ranker", "live_ranker", "search_index")
    forget(built, "training_rankers", "ranked_recommendations", "who_to_follow_ranker", "who_to_follow")
    ranked = move_lake(built, lake := s3()).filter(Prefix="lake/ranked_recommendations/lists")
    on(built, cluster.address, storage=f'[storage]\nlake = "{lake}"\n')
    with ThreadPoolExecutor() as pool:
        run = pool.submit(built.in_new_process, "run", "--json")
        eventually(lambda: run.done() or any(ranked), seconds=300)
        eventually(cluster.busy, seconds=5)[0].kill()
        assert run.result().json["candidate"] == built_once.candidate
    assert len(cluster.client.nthreads()) == 1
    assert len(list(ranked)) == 3
    assert not (built.path / "lake").exists()


@pytest.mark.slow
def test_the_cuts_are_fitted_at_once_and_each_shows_in_dagster(released, cluster):
    (released.path / "meeting.py").write_text(MEETING_MODEL)
    released.configure(f'[models.met]\nimport_path = "meeting:Meeting"\n[compute]\nscheduler = "{cluster.address}"')
    cluster.add_workers(2, PYTHONPATH=f"{released.path}:{PROJECT}")
    released.in_new_process("run")
    assert {path.name for path in released.path.glob("fitting-*")} == {
        f"fitting-{worker.pid}" for worker in cluster.workers.values()
    }
    with open_instance(released.home) as instance:
        assert instance.get_materialized_partitions(AssetKey("met")) == set(Build(released.home).partitions("met"))


@pytest.mark.slow
def test_an_idle_worker_takes_a_shard_of_anothers_search(built, cluster):
    (built.path / "helped.py").write_text(HELPED_MODEL)
    models = '[models.helped]\nimport_path = "helped:Helped"\n[models.alone]\nimport_path = "helped:Alone"\n'
    on(built, cluster.address, storage=models)
    cluster.add_workers(2, PYTHONPATH=f"{built.path}:{PROJECT}")
    build = Build(built.home)
    cluster.client.run(exec, "import helped, suggestry.pipeline.dask_tasks")
    helped, alone = (build.compute(Node(name, "serve")).parts["learned.near"] for name in ("helped", "alone"))
    assert helped.hash == alone.hash


@pytest.mark.slow
def test_a_step_that_fails_on_a_worker_is_named_with_its_line(released, cluster):
    source = "from suggestry.models.popular import Popular\nclass Own(Popular):\n    def fit(self): 1 / 0\n"
    (released.path / "own.py").write_text(source)
    on(released, cluster.address, storage='[models.own]\nimport_path = "own:Own"\n')
    cluster.add_workers(1, PYTHONPATH=f"{released.path}:{PROJECT}")
    refusal = " ".join(released.in_new_process("run", status=1).err.split())
    assert "own[serve] failed with ZeroDivisionError" in refusal
    assert "own.py:3" in refusal


@pytest.mark.slow
def test_a_worker_lets_go_of_the_data_of_a_build_that_was_killed(due, cluster):
    cluster.add_workers(1)
    on(due, cluster.address)
    with python_module("cli", "run", env=due.environment) as build:
        eventually(lambda: holds_a_snapshot(cluster), seconds=180)
        build.kill()
    eventually(lambda: not holds_a_snapshot(cluster), seconds=60)


@pytest.mark.slow
def test_a_task_that_outlives_its_build_stores_nothing_after_an_erasure(released, cluster):
    (released.path / "late.py").write_text(LATE_MODEL)
    cluster.add_workers(1, PYTHONPATH=f"{released.path}:{PROJECT}")
    released.configure(f'[models.late]\nimport_path = "late:Late"\n[compute]\nscheduler = "{cluster.address}"\n')
    with python_module("cli", "run", env=released.environment) as build:
        eventually((released.path / "fitting").exists, seconds=180)
        build.kill()
    released("erase", "reader-0001")
    files = released.home.lake.keys()
    (released.path / "erased").touch()
    eventually(lambda: not any(cluster.client.run(lambda dask_worker: dask_worker.state.executing_count).values()), 60)
    assert released.home.lake.keys() == files


@pytest.mark.slow
def test_a_worker_that_cannot_see_the_lake_is_named(due, cluster):
    on(due, cluster.address)
    with ThreadPoolExecutor() as pool:
        run = pool.submit(due.in_new_process, "run", status=1)
        eventually(lambda: has_tasks(cluster), seconds=60)
        forget(due, "snapshots")
        cluster.add_workers(1)
        (worker,) = cluster.workers
        assert f"The Dask worker at {worker} could not use the lake" in run.result().err


@pytest.mark.slow
def test_a_worker_with_other_code_is_refused(due, cluster, tmp_path):
    shutil.copytree(PROJECT / "suggestry", tmp_path / "source" / "suggestry")
    with (tmp_path / "source/suggestry/core/matrices/rows.py").open("a") as helper:
        helper.write("ROWS_PER_BLOCK = 7\n")
    cluster.add_workers(1, PYTHONPATH=str(tmp_path / "source"))
    on(due, cluster.address)
    assert "has other code than this build" in due.in_new_process("run", status=1).err
    assert not (due.path / "lake" / "ranked_recommendations").exists()


@pytest.mark.slow
def test_a_worker_without_the_sites_own_model_is_refused(released, cluster):
    (released.path / "own.py").write_text("from suggestry.models.popular import Popular\nclass Own(Popular): ...\n")
    released.configure(f'[models.own]\nimport_path = "own:Own"\n[compute]\nscheduler = "{cluster.address}"')
    cluster.add_workers(1)
    assert "cannot import own" in released.in_new_process("run", status=1).err


@pytest.mark.slow
def test_a_cluster_with_no_workers_is_not_waited_for_for_ever(due, cluster):
    on(due, cluster.address, wait_seconds=2)
    assert "has had no workers for 2 s" in due.in_new_process("run", status=1).err


@pytest.mark.slow
def test_a_scheduler_that_dies_is_named_and_the_next_run_recovers(due, cluster):
    on(due, cluster.address)
    with ThreadPoolExecutor() as pool:
        run = pool.submit(due.in_new_process, "run", status=1)
        eventually(lambda: has_tasks(cluster), seconds=60)
        cluster.client.close()
        cluster.scheduler.kill()
        assert f"{cluster.address} was lost" in run.result().err
    due.configure("")
    assert due.run()["candidate"] == due.live()


@pytest.mark.slow
def test_a_scheduler_that_freezes_is_not_waited_for_for_ever(due, cluster):
    on(due, cluster.address, wait_seconds=8)
    with ThreadPoolExecutor() as pool:
        run = pool.submit(due.in_new_process, "run", status=1)
        eventually(lambda: has_tasks(cluster), seconds=120)
        cluster.scheduler.send_signal(signal.SIGSTOP)
        try:
            assert "has not answered for 8 s" in run.result(120).err
        finally:
            cluster.scheduler.send_signal(signal.SIGCONT)


def test_a_sites_own_model_runs_with_one_blas_thread_whatever_the_machine(released):
    (released.path / "watchful.py").write_text(WATCHFUL_MODEL)
    released.configure('[models.watchful]\nimport_path = "watchful:Watchful"')
    build = Build(released.home)
    with threadpool_limits(2, "blas"):
        for node in (Node("watchful", "serve"), Node("watchful", "eval"), Node(EXAMPLES, "eval")):
            build.compute(node)
    assert build.home.settings.models["watchful"].model.blas_threads == {1}


def test_compute_settings_rerun_nothing(released):
    on(released, "tcp://127.0.0.1:1")
    assert released("plan", "--json").json == {"plan": [], "checks": False}


def test_a_scheduler_that_cannot_be_reached_is_named(due):
    on(due, address := f"tcp://127.0.0.1:{free_port('127.0.0.1', 0)}", wait_seconds=0.2)
    assert f"Cannot reach the Dask scheduler at {address}" in due("run", status=1).err


def test_without_dask_the_extra_is_named(due, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    on(due, "tcp://127.0.0.1:1")
    assert "`dask` extra" in due("run", status=1).err
