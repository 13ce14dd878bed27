"""Whatever breaks: the live release keeps serving, nothing acknowledged is lost, and the next run recovers."""

import random
import re
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import count
from unittest.mock import patch

import polars as pl
import pytest
from moto.s3.exceptions import S3ClientError
from moto.s3.models import S3Backend

from resources.instance import open_instance
from suggestry.pipeline.lifecycle import begin_build
from suggestry.releases.retention import needed_files
from tests.helpers.readers import events
from tests.helpers.remains import places_with
from tests.helpers.service import in_process
from tests.helpers.site import PROJECT, Site, eventually

pytestmark = pytest.mark.slow

KILLS = 4


@contextmanager
def serving_throughout(site):
    """A service that takes a post before the block, and must still have it, and serve, after."""
    with in_process(site) as service:
        item = service.ids("popular")[0]
        service.post("witness", [item], "unused")
        yield service
        assert not service.get("popular")["fallback"]
        assert len(events(site, "witness")) == 1


def assert_recovers(site, candidate=None):
    report = site.run()
    assert report["status"] in ("awaiting_approval", "published")
    assert candidate in (None, report["candidate"])
    with site.home.state.read() as db:
        assert site.home.lake.keys() == {file.key for file in needed_files(db)}


def killed_at(point, site, *arguments):
    command = [sys.executable, "-m", "tests.helpers.crashing", *map(str, (point, *arguments))]
    done = subprocess.run(command, cwd=PROJECT, env=site.environment, capture_output=True, text=True)
    assert done.returncode == (-signal.SIGKILL if point else 0), done.stderr
    return done


def crashes(site, tmp_path, *arguments):
    """First a copy on which the command ran whole, and then copies on which it was killed, early to late."""
    whole = site.copy(tmp_path / "whole", history=True)
    with serving_throughout(whole):
        points = int(killed_at(0, whole, *arguments).stderr.splitlines()[-1])
    yield whole
    lots = random.Random(arguments[0])
    for stretch in range(KILLS):
        point = lots.randrange(stretch * points // KILLS, (stretch + 1) * points // KILLS) + 1
        crashed = site.copy(tmp_path / str(point), history=True)
        with serving_throughout(crashed):
            killed_at(point, crashed, *arguments)
        yield crashed


def count_events(site):
    return site("sql", "SELECT count(*) AS n FROM events WHERE user_id != 'witness'", "--json").json[0]["n"]


def more_events(library):
    return library.events.head(300).with_columns(user_id="new-" + pl.col("user_id"))


def test_a_killed_import_is_all_or_nothing(released, library, tmp_path):
    file = released.file(library.events.gather_every(9).with_columns(user_id="new-" + pl.col("user_id")))
    whole, *crashed = crashes(released, tmp_path, "import", "events", file)
    candidate = whole.run()["candidate"]
    for site in crashed:
        assert count_events(site) in (count_events(released), count_events(whole))
        site("import", "events", file)
        assert count_events(site) == count_events(whole)
    assert_recovers(crashed[1], candidate)


def test_a_killed_run_carries_on_to_the_same_candidate(released, library, tmp_path):
    released.load("events", more_events(library))
    whole, *crashed = crashes(released, tmp_path, "run")
    for site in crashed:
        assert site.live() == released.live()
        assert_recovers(site, whole.run()["candidate"])
        with open_instance(site.home) as instance:
            assert all(run.is_finished for run in instance.get_runs())


def test_a_killed_publish_leaves_one_release_or_the_other(waiting, tmp_path):
    for site in crashes(waiting, tmp_path, "approve", waiting.second):
        assert site.live() in (waiting.first, waiting.second)
        if site.run()["status"] == "awaiting_approval":  # It was killed before the approval was recorded.
            site("approve", waiting.second)
        assert site.live() == waiting.second


def test_a_killed_erasure_is_finished_by_the_next_run(released, library, tmp_path):
    user = library.events["user_id"][0]
    whole, *crashed = crashes(released, tmp_path, "erase", user)
    for site in crashed:
        with in_process(site) as service:
            requested = service.get(f"users/{user}/recommendations")["fallback"]
        if not requested:
            site("erase", user)
        begin_build(site.home)
        assert places_with(site, user) == set()
        assert site.lists().equals(whole.lists())
    assert_recovers(crashed[2])


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=96m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("Mounting a small disk needs root.")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.mark.parametrize("room", [0, 1_000_000])
def test_a_full_disk(released, library, small_disk, room):
    site, file = released.copy(small_disk, history=True), released.file(more_events(library))
    site("import", "events", file)
    with serving_throughout(site) as service:
        with suppress(OSError):  # The worker may take some of the free room first.
            (filler := small_disk / "filler").write_bytes(bytes(shutil.disk_usage(small_disk).free - room))
        refusal = site.in_new_process("run", status=1).err
        assert any(cause in refusal for cause in ("No space left", "disk is full", "MB free")), refusal
        assert "Traceback" not in refusal
        replies = [service.client.post("/v1/events", json=[{"user_id": "ada", "item_id": n}]) for n in range(300)]
        assert {reply.status_code for reply in replies} <= {200, 503}
        assert service.mine("ada")
        filler.unlink()
    assert len(events(site, "ada")) == sum(reply.is_success for reply in replies)
    assert_recovers(site)


@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], lambda data: data[:-99] + b"x" + data[-98:]])
def test_a_damaged_release_file(waiting, damage):
    with serving_throughout(waiting):
        for path in waiting.path.glob("lake/validated_recommendations/lists-*"):
            path.write_bytes(damage(path.read_bytes()))
        refusal = waiting("approve", waiting.second, status=1).err
        assert "lists-" in refusal
        assert "has changed since it was written" in refusal
        assert waiting.live() == waiting.first
    with in_process(waiting) as restarted:
        assert restarted.ids("popular")
    assert waiting.run()["status"] == "published"
    assert waiting.live() == waiting.second
    assert waiting.lists().height


def test_two_runs_at_once_take_turns(released, library):
    released.load("events", more_events(library))
    with serving_throughout(released), ThreadPoolExecutor(2) as pool:
        runs = list(pool.map(lambda _: released.in_new_process("run", "--json"), range(2)))
    first, second = sorted(runs, key=lambda run: -len(run.json["computed"]))
    assert first.json["candidate"] == second.json["candidate"]
    assert second.json["computed"] == []
    assert "Waiting for another import or build" in second.err


@pytest.fixture
def production(released, s3, postgres, tmp_path):
    site = Site(tmp_path / "production", history=True)
    site.configure(f'[storage]\nlake = "{s3()}"\ndatabase = "{postgres.new_database()}"\n')
    released("backup", tmp_path / "backup")
    site("restore", tmp_path / "backup")
    return site


@pytest.mark.parametrize(("method", "cause"), [("put_object", "SlowDown"), ("get_object", "AccessDenied")])
def test_s3_errors(production, library, method, cause):
    production.load("events", more_events(library))
    works, calls, error = getattr(S3Backend, method), count(), S3ClientError(cause, "Not now.")

    def fails_after_a_while(*arguments, **keywords):
        if next(calls) > 30:
            raise error
        return works(*arguments, **keywords)

    with serving_throughout(production) as service, patch.object(S3Backend, method, fails_after_a_while):
        refusal = production("run", status=1).err
        assert "s3://site-" in refusal
        assert cause.lower() in refusal.lower().replace("_", "") or "HTTP status 40" in refusal  # A HEAD has no body.
        assert service.ids("search", q=library.items["title"][0])
    assert_recovers(production)


def test_the_database_restarting(production, postgres, library):
    production.load("events", more_events(library))
    files = len(production.home.lake.keys())
    with serving_throughout(production) as service, ThreadPoolExecutor(1) as pool:
        service.set("items", hidden := service.ids("popular")[0], "PATCH", hidden=True)
        run = pool.submit(production.in_new_process, "run", status=1)
        eventually(lambda: len(production.home.lake.keys()) > files + 20, seconds=200)
        postgres.crash()
        try:
            assert hidden not in service.mine("ada", limit=100) != []
            assert service.client.post("/v1/events", json=[{"user_id": "ada", "item_id": "x"}]).status_code == 503
            refusal = run.result().err
        finally:
            postgres.start()
        assert re.search("database .* failed", refusal), refusal
        assert not any(word in refusal for word in ("Traceback", "hunter2"))
        service.post("ada", read := service.mine("ada"))
        assert not set(read) & set(service.mine("ada"))
    assert_recovers(production)
