import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select

from suggestry.ingest.posts.writing import Batch, PostedEvent
from suggestry.pipeline.lifecycle import begin_build
from suggestry.storage.eventlog.tombstones import look_up_erased
from suggestry.storage.keys import digest, scopes_by_digest
from suggestry.storage.schema import BY_READER, link_revocations, log
from tests.helpers.readers import events
from tests.helpers.remains import fill_tables_by_reader, lose_database
from tests.helpers.service import in_process
from tests.helpers.site import Site, eventually


def test_a_backup_taken_during_posts_restores_the_site_to_any_storage(released, storage, library, tmp_path):
    item, fresh = library.items["item_id"][0], Site(tmp_path / "fresh")
    with in_process(released) as service, ThreadPoolExecutor(1) as pool:
        service.post("ada", [item], event_id="before")
        posting = pool.submit(lambda: [service.post("bo", [item], event_id=number) for number in range(40)])
        released("backup", tmp_path / "backup")
        posting.result()
    fresh.configure(storage())
    fresh("restore", tmp_path / "backup")
    assert fresh.live() == released.live()
    assert fresh.lists().equals(released.lists())
    assert fresh("plan", "--json").json["plan"] == []
    saved = events(fresh, "bo")
    assert saved == events(released, "bo")[: len(saved)]
    with in_process(fresh) as service:
        assert item not in service.mine("ada", limit=100)
        assert service.post("cy", [item])["accepted"] == len(events(fresh, "cy")) == 1
    fresh("backup", tmp_path / "second")
    assert fresh.load("events", "user_id,item_id\nada,x\n")


def test_a_running_service_goes_back_but_keeps_later_posts_and_revocations(waiting, library, tmp_path):
    user, leaked = library.events["user_id"][0], waiting.key("read")
    waiting("backup", tmp_path / "backup")
    waiting("approve", waiting.second)
    waiting("keys", "revoke", leaked)
    with in_process(waiting) as service:
        service.set("items", hidden := service.mine(user)[0], "PATCH", hidden=True)
        assert "Pass --force" in waiting("restore", tmp_path / "backup", status=1).err
        waiting("restore", tmp_path / "backup", "--force")
        eventually(lambda: service.client.get("/ready").json()["release"] == waiting.first, seconds=20)
        assert hidden not in service.mine(user, limit=100)
        assert service.client.get("/v1/popular", headers={"Authorization": f"Bearer {leaked}"}).status_code == 401


def test_a_restore_keeps_a_post_withdrawn_and_an_experiment_counted(released, library, tmp_path):
    items, readers = library.items["item_id"][:2].to_list(), library.users["user_id"][:6].to_list()
    with in_process(released) as service:
        for user in ("spam-built", "ada", "spam-waiting"):
            service.now += 1
            service.post(user, items)
            if user == "ada":
                begin_build(released.home)
        service.set("experiments", "test", variants={"a": {"share": 0.5}, "b": {"share": 0.5, "baseline": "most_read"}})
        released("backup", tmp_path / "backup")
        for reader in readers:
            listed = service.get(f"users/{reader}/recommendations")
            service.now += 1
            service.post(
                reader, [listed["recommendations"][0]["resource"]["id"]], "click", trace_token=listed["trace_token"]
            )
    first, _, last = sorted(each["id"] for each in released("posts", "--json").json["posts"])[:3]
    released("withdraw-post", first, last)

    released("restore", tmp_path / "backup", "--force")
    posters = "SELECT DISTINCT user_id FROM events WHERE user_id = 'ada' OR user_id LIKE 'spam%'"
    assert released("sql", posters, "--json").json == [{"user_id": "ada"}]
    with in_process(released) as service:
        assert service.get("users/spam-waiting/recommendations", client="other")["fallback"]
        variants = service.get("experiments/test")["variants"].values()
        assert [sum(each[name] for each in variants) for name in ("readers", "clicks")] == [6, 6]
    released("undo-import", "--redo", released("imports", "--json").json["imports"][-1]["id"])
    assert len(released("sql", posters, "--json").json) == 3


@pytest.mark.parametrize(("given_back", "restored", "left"), [(False, ["before", "after"], 1), (True, ["after"], 2)])
def test_a_post_stays_withdrawn_or_given_back_through_restores(site, tmp_path, given_back, restored, left):
    for name, now in (("before", 1.7e9), ("after", 1.8e9)):
        with site.home.state.write() as db:
            Batch.of([PostedEvent(name, item, "view") for item in "xy"], {}, now).write(db)
        site("backup", tmp_path / name)
    done = site("withdraw-post", site("posts", "--json").json["posts"][0]["id"], "--json").json
    if given_back:
        site("undo-import", "--redo", done["import_id"])
    for name in restored:
        site("restore", tmp_path / name, "--force")
    assert len(site("posts", "--json").json["posts"]) == left


def test_an_erasure_outlives_the_database_even_if_the_backup_was_never_told(site, tmp_path):
    site.load("events", "user_id,item_id\nada,x\nbo,x\n")
    site("backup", tmp_path / "backup")
    (tmp_path / "backup").rename(tmp_path / "moved")
    site("erase", "bo")
    lose_database(site)
    site("restore", tmp_path / "moved", "--force")
    assert site("sql", "SELECT user_id FROM events", "--json").json == [{"user_id": "ada"}]


def post(site, event_id):
    with site.home.state.write() as db:
        return Batch.of([PostedEvent("ada", "x", "view", event_id=event_id)], {}, 1.7e9).write(db)


def test_a_retry_is_known_after_a_restore(site, storage, tmp_path):
    site.configure(storage())
    for event_id in ("pruned", "before"):
        post(site, event_id)
    site("backup", tmp_path / "backup")
    with site.home.state.write() as db:
        db.execute(log.delete().filter_by(id=1))
    for event_id in ("pruned", "after"):
        post(site, event_id)
    site("restore", tmp_path / "backup", "--force")
    assert [post(site, event_id).duplicates for event_id in ("pruned", "before", "after", "new")] == [1, 1, 1, 0]


def test_a_restore_keeps_refusals_and_revocations_but_not_an_erased_readers(site, tmp_path):
    site.load("events", "user_id,item_id\nada,x\n")
    for user in ("ada", "gone"):
        fill_tables_by_reader(site, user)
    site("backup", tmp_path / "backup")
    fill_tables_by_reader(site, "bo")
    with site.home.state.write() as db:
        db.execute(link_revocations.update().values(count=2))
    site("erase", "gone")
    site("restore", tmp_path / "backup", "--force")
    with site.home.state.read() as db:
        assert [set(db.scalars(select(table.c.user_id))) for table in BY_READER] == [{"ada", "bo"}] * 4
        assert set(db.scalars(select(link_revocations.c["count"]))) == {2}


def test_two_sites_erasures_both_hold_after_a_restore_and_none_is_passed_over(site, tmp_path):
    other, backup = Site(tmp_path / "other"), tmp_path / "backup"
    for each in (site, other):
        each.load("events", "user_id,item_id\nada,x\nbo,x\ncy,x\n")
    other("backup", backup)
    other("erase", "ada")
    site("erase", "bo")
    site("restore", backup, "--force")
    assert site("sql", "SELECT user_id FROM events", "--json").json == [{"user_id": "cy"}]
    with site.home.state.read() as db:
        assert look_up_erased(db, ["ada", "bo", "cy"]) == {"ada", "bo"}
    shutil.rmtree(backup / "erased-keys")
    assert "Copy `erased-keys/` too" in Site(tmp_path / "fresh")("restore", backup, status=1).err


def test_a_lost_database_is_replaced_beside_its_lake(site, tmp_path):
    site.load("events", "user_id,item_id\nada,x\n")
    saved_key = site.key("read")
    site("backup", tmp_path / "backup")
    site.load("events", "user_id,item_id\nbo,x\n")
    lose_database(site)
    new_key = site.key("read")
    assert "Pass --force" in site("restore", tmp_path / "backup", status=1).err
    site("restore", tmp_path / "backup", "--force")
    assert site("sql", "SELECT user_id FROM events", "--json").json == [{"user_id": "ada"}]
    with site.home.state.read() as db:
        assert scopes_by_digest(db).keys() == {digest(saved_key), digest(new_key)}


@pytest.mark.parametrize("command", ["backup", "erase", "user-data"])
def test_the_wrong_home_is_not_taken_for_a_site(site, tmp_path, command):
    assert "There is no site in" in site(command, tmp_path / "name", status=1).err


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda backup: (backup / "backup.json").unlink(), "never finished"),
        (lambda backup: (backup / "state.db").write_bytes(b""), "state.db has changed"),
        (lambda backup: next(backup.glob("lake/imports/**/*.parquet")).write_bytes(b"PAR1"), "has changed"),
        (
            lambda backup: (backup / "backup.json").write_text(
                json.dumps(json.loads((backup / "backup.json").read_text()) | {"format": "9999"})
            ),
            "A newer Suggestry",
        ),
    ],
)
def test_a_bad_backup_changes_nothing(site, tmp_path, damage, message):
    site.load("events", "user_id,item_id\nada,x\n")
    site("backup", tmp_path / "backup")
    assert "is not empty" in site("backup", tmp_path / "backup", status=1).err
    damage(tmp_path / "backup")
    fresh = Site(tmp_path / "fresh")
    fresh.configure("")
    assert message in fresh("restore", tmp_path / "backup", status=1).err
    assert fresh("sql", "SELECT count(*) AS n FROM events", "--json").json == [{"n": 0}]
