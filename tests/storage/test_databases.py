"""What is particular to SQLite and to PostgreSQL: checkpoints, stalls, timeouts and what a purge leaves."""

import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest
from sqlalchemy import text

from suggestry.storage.schema import notices, unsubscribed
from tests.helpers.readers import events
from tests.helpers.service import in_process
from tests.helpers.site import Site, eventually


def test_sqlite_checkpoints_only_while_no_other_connection_can_commit(site, monkeypatch):
    connect, path, rival_could_write = sqlite3.connect, site.path / "state.db", []

    def watch(statement):
        if "wal_checkpoint" in statement:
            with closing(connect(path, timeout=0)) as rival:
                try:
                    rival_could_write.append(bool(rival.execute("BEGIN IMMEDIATE")))
                except sqlite3.OperationalError:
                    rival_could_write.append(False)

    def watched(*arguments, **options):
        (connection := connect(*arguments, **options)).set_trace_callback(watch)
        return connection

    monkeypatch.setattr(sqlite3, "connect", watched)
    state = site.home.state
    for number in range(100):
        with state.write() as db:
            assert db.scalar(text("PRAGMA wal_autocheckpoint")) == 0
            db.execute(notices.insert().values(key=f"{number:0250000}"))
    assert set(rival_could_write) == {False}
    assert (site.path / "state.db-wal").stat().st_size < 2e7 < path.stat().st_size


@pytest.fixture
def url(site, postgres):
    site.configure(f'[storage]\ndatabase = "{(url := postgres.new_database())}"')
    return url


@pytest.mark.slow
def test_the_build_lock_outlasts_the_servers_limit_on_idle_sessions(site, url):
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute(f"ALTER DATABASE {admin.info.dbname} SET idle_session_timeout = '200ms'")
    with (home := site.home).lock():
        time.sleep(0.6)
        with home.state.write() as db:
            assert db.scalar(text("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'")) == 2


@pytest.mark.slow
@pytest.mark.parametrize("others", [0, 50])
def test_a_purge_leaves_nothing_in_postgresqls_statistics_or_files(site, postgres, url, others):
    state, user = site.home.state, "a-forgotten-reader"
    with state.write() as db:
        db.execute(unsubscribed.insert(), [{"user_id": each} for each in (user, "z", *map(str, range(others)))])
        db.execute(text("ANALYZE unsubscribed"))
    assert postgres.files_with(url, user)
    with ThreadPoolExecutor(1) as pool:
        with state.read() as earlier:
            earlier.execute(text("SELECT 1"))
            with state.write() as db:
                db.execute(unsubscribed.delete().where(unsubscribed.c.user_id.in_([user, "z"])))
            purge = pool.submit(state.database.purge)
            time.sleep(0.5)
        purge.result()
    with state.read() as db:
        assert user not in str(db.execute(text("SELECT histogram_bounds::text FROM pg_stats")).all())
    assert postgres.files_with(url, user) == []


@pytest.mark.slow
def test_lists_go_on_and_posts_are_refused_while_postgresql_is_stalled(released, library, postgres, tmp_path):
    site = Site(tmp_path / "production")
    site.configure(f'[storage]\ndatabase = "{postgres.new_database()}"')
    released("backup", tmp_path / "backup")
    site("restore", tmp_path / "backup")
    with in_process(site) as service, ThreadPoolExecutor(40) as pool:
        client, title = service.client, library.items["title"][0]

        def answer(call, *arguments, **options):
            return pool.submit(call, *arguments, **options).result(30)

        service.set("items", hidden := service.ids("popular")[0], "PATCH", hidden=True)
        assert hidden not in service.mine("ada")
        eventually(lambda: "suggestry_database_up 1" in client.get("/metrics").text, seconds=10)
        time.sleep(1.2)  # For the worker to load the new key.
        with postgres.stalled():
            rows = [{"user_id": "ada", "item_id": "x"}]
            refused = [pool.submit(client.post, "/v1/events", json=rows) for _ in range(10)]
            refused += [pool.submit(client.get, "/v1/users/ada/notifications") for _ in range(20)]
            assert answer(client.get, "/health").is_success
            assert hidden not in answer(service.mine, "ada", limit=100) != []
            assert not answer(service.get, "search", q=title)["fallback"]
            assert answer(client.get, "/v1/popular", headers={"Authorization": "Bearer no"}).status_code == 401
            assert "suggestry_database_up 0" in answer(client.get, "/metrics").raise_for_status().text
            assert {each.result(30).status_code for each in refused} == {503}
        service.post("ada", read := service.mine("ada"))
        assert not set(read) & set(service.mine("ada"))
        assert len(events(site, "ada")) == len(read)
        postgres.crash()
        try:
            assert "suggestry_database_up 0" in client.get("/metrics").raise_for_status().text
            assert service.mine("ada")
        finally:
            postgres.start()
        service.post("ada", read := service.mine("ada"))
        assert not set(read) & set(service.mine("ada"))
