"""One suite for both kinds of storage: a folder with SQLite, and S3 with PostgreSQL."""

import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime

import polars as pl
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import select, text

from suggestry.core.errors import SuggestryError
from suggestry.storage.eventlog.entries import Event, Takedown, decode_entry
from suggestry.storage.eventlog.log import append, count_posts, end_of_log, follow
from suggestry.storage.eventlog.traces import PERSONAL, Trace, Tracer, last_visits
from suggestry.storage.schema import metadata, notices, progress
from suggestry.storage.state import REVISION, replace_row
from tests.helpers.service import in_process
from tests.helpers.site import Site

ROWS = pl.DataFrame({"id": ["007", "é"], "at": [datetime(2024, 1, 2, tzinfo=UTC), None], "tags": [["a"], []]})


@pytest.fixture
def stored(site, storage):
    site.configure(storage())
    return site


def event(user):
    return Event(user, "item", "view", 1)


@pytest.mark.parametrize("suffix", ["parquet", "avro", "arrow"])
def test_a_file_reads_back_in_any_process_until_it_is_deleted(stored, suffix):
    lake = stored.home.lake
    file = lake.put(f"things/rows.{suffix}", ROWS)
    assert pickle.loads(pickle.dumps(lake)).read(file).equals(ROWS)
    assert lake.keys() == {file.key}
    lake.delete([file.key])
    assert lake.keys() == set()
    with pytest.raises(SuggestryError, match="is missing"):
        lake.read(file)


def test_an_altered_file_is_refused_but_what_is_mapped_stands(stored):
    lake = stored.home.lake
    file = lake.put("things/rows.arrow", ROWS)
    mapped = lake.map(file)
    with lake.objects.create(file.key) as altered:
        altered.write(b"ARROW1")
    assert pl.DataFrame(mapped).equals(ROWS)
    lake.trim_cache([])
    for read in (lake.read, lake.map, lake.verify):
        with pytest.raises(SuggestryError, match="has changed since it was written"):
            read(file)
    assert not list(lake.cache.iterdir())


def test_a_damaged_copy_is_fetched_again(stored):
    lake = stored.home.lake
    lake.map(file := lake.put("things/rows.arrow", ROWS))
    (lake.cache / file.checksum).write_bytes(b"")
    assert pl.DataFrame(lake.map(file)).equals(ROWS)


def test_the_migrations_make_the_schema(stored):
    with stored.home.state.read() as db:
        context = MigrationContext.configure(db)
        assert context.get_current_revision() == REVISION
        assert compare_metadata(context, metadata) == []


def test_a_home_from_a_newer_version_is_refused(stored):
    with stored.home.state.write() as db:
        db.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    refusal = stored("imports", status=1).err
    assert "A newer Suggestry wrote" in refusal
    assert "hunter2" not in refusal


def test_writers_take_turns_and_a_reader_sees_one_moment(stored):
    state = stored.home.state

    def count_up(_):
        with state.write() as db:
            replace_row(db, progress, name="count", offset=(db.scalar(select(progress.c.offset)) or 0) + 1)

    with state.read() as before, ThreadPoolExecutor(4) as pool:
        assert before.scalar(select(progress.c.offset)) is None
        list(pool.map(count_up, range(40)))
        assert before.scalar(select(progress.c.offset)) is None
    with state.read() as db:
        assert db.scalar(select(progress.c.offset)) == 40


def test_times_come_back_in_utc(stored):
    with stored.home.state.write() as db:
        replace_row(db, notices, key="key", at=(at := datetime(2024, 1, 2, 3, tzinfo=UTC)))
        assert db.scalar(select(notices.c.at)).isoformat() == at.isoformat()


def test_a_follower_misses_nothing_when_the_earlier_write_is_the_slower(stored):
    state, begun, may_commit = stored.home.state, threading.Event(), threading.Event()

    def write(user):
        with state.write() as db:
            append(db, [event(user)])
            begun.set()
            assert user == "quick" or may_commit.wait(10)

    with ThreadPoolExecutor(2) as pool, closing(state.direct()) as follower:
        slow = pool.submit(write, "slow")
        begun.wait(10)
        quick = pool.submit(write, "quick")
        with pytest.raises(TimeoutError):
            quick.result(0.3)
        seen = list(follow(follower, 0))
        may_commit.set()
        slow.result(), quick.result()
        seen += follow(follower, seen[-1][0] if seen else 0)
    assert [decode_entry(entry).user_id for _, _, entry in seen] == ["slow", "quick"]


def test_the_log_takes_an_identity_once(stored):
    with stored.home.state.write() as db:
        assert append(db, [event("a"), event("a"), event("b")], [b"1", b"1", b"2"]) == 2
        assert append(db, [Takedown("item", hidden=True)]) == 1
        assert (count_posts(db, after=0), count_posts(db, after=end_of_log(db) - 1)) == (2, 0)


@pytest.mark.parametrize("user", ["ada", "nul\0", "".join(map(chr, range(0x4E00, 0x5E00)))], ids=len)
def test_any_id_can_be_traced(stored, user):
    tracer = Tracer(state := stored.home.state)
    tracer.record(Trace(tracer.new_id(2e9), user, None, None, PERSONAL, "release", False, 1, '[["x", "popular"]]'))
    tracer.flush()
    with closing(state.direct()) as db:
        asked = [("nobody", None, 2e9 + 1), (user, None, 2e9 + 1), (user, "app", 2e9 + 1), (user, None, 1)]
        assert last_visits(db, asked) == [[], ["x"], [], []]


def test_a_lake_is_refused_to_any_other_database(stored, tmp_path):
    stored.load("events", "user_id,item_id\nada,x\n")
    files, other = stored.home.lake.keys(), stored.copy(tmp_path / "other")
    (other.path / "state.db").unlink(missing_ok=True)
    other.configure(stored.home.settings_file.read_text().partition("database")[0])
    assert "holds files that are not this site's" in other("run", status=1).err
    assert other.home.lake.keys() == files


@pytest.mark.slow
def test_sites_that_share_a_bucket_leave_each_others_files_alone(site, s3, tmp_path):
    inner = Site(tmp_path / "inner")
    site.configure(f'[storage]\nlake = "{(lake := s3())}"')
    inner.configure(f'[storage]\nlake = "{lake}/staging"')
    for each in (site, inner):
        each.load("events", "user_id,item_id\nada,x\n")
    stale = site.copy(tmp_path / "stale")
    site.load("events", "user_id,item_id\nbo,x\n")
    assert "that this database does not know" in stale("erase", "cy", status=1).err
    site("erase", "cy")
    assert (len(site.home.lake.keys()), len(inner.home.lake.keys())) == (2, 1)


@pytest.mark.slow
def test_nothing_is_committed_under_a_lock_that_a_restart_has_ended(site, postgres):
    site.configure(f'[storage]\ndatabase = "{postgres.new_database()}"')
    with site.home.lock():
        postgres.crash()
        postgres.start()
        assert "The state database" in site.load("events", "user_id,item_id\nada,x\n", status=1).err
    site.load("events", "user_id,item_id\nada,x\n")


@pytest.mark.slow
def test_s3_and_postgresql_give_the_same_release_and_serve_it_from_a_bare_host(
    released, library, s3, postgres, tmp_path
):
    settings = f'[storage]\nlake = "{s3()}"\ndatabase = "{postgres.new_database()}"\n'
    pipeline, host = Site(tmp_path / "pipeline", history=True), Site(tmp_path / "host")
    pipeline.configure(settings)
    host.configure(settings)
    for table, rows in vars(library).items():
        pipeline.load(table, rows)
    assert pipeline.release() == released.live()
    user, title = library.events["user_id"][0], library.items["title"][0]
    with in_process(host) as remote, in_process(released) as local:
        assert remote.mine(user) == local.mine(user)
        assert remote.ids("search", q=title) == local.ids("search", q=title) != []
        remote.post(user, read := remote.mine(user)[:3])
        assert not set(read) & set(remote.mine(user))
    assert {"asset": "raw_events", "partition": "2026-01-01"} in pipeline.run()["computed"]
    assert pipeline("report", "--json").json
    assert not [*tmp_path.glob("pipeline/**/*.db"), *tmp_path.glob("pipeline/home/lake")]
    assert "hunter2" not in (pipeline.path / "dagster" / "dagster.yaml").read_text()
    with pipeline.home.state.read() as db:
        assert db.scalar(text("SELECT count(*) FROM public.runs")) > 0
