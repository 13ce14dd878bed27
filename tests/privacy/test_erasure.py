import hashlib
import os
import random

import polars as pl
import pytest
from sqlalchemy import event, select
from sqlalchemy.exc import IntegrityError

from suggestry.delivery.mail.recipients import addresses
from suggestry.privacy.requests import request_erasures
from suggestry.privacy.scrubbing import finish_erasures
from suggestry.storage.eventlog.tombstones import look_up_erased, not_yet_scrubbed
from suggestry.storage.schema import BY_READER, notifications, unsubscribed
from suggestry.storage.state import insert_new
from tests.helpers.remains import fill_tables_by_reader, places_with
from tests.helpers.service import in_process
from tests.helpers.site import Site, computed, eventually

HER, HOBBY, ADDRESS = "eurydice/é 7", "xylography", "e.private@example.org"
IN_A_URL = "eurydice%2F%C3%A9%207"


def her_events(library):
    reader = library.events["user_id"].mode().min()
    return library.events.filter(user_id=reader).with_columns(user_id=pl.lit(HER))


def populate(site, library):
    """She reads, writes, follows and is followed. Returns some of the others."""
    others = library.users["user_id"][:4].to_list()
    her_work = pl.DataFrame({"item_id": "her-work", "title": "On wood", "author_ids": [[HER, others[0]]]})
    for table, rows in vars(library).items():
        site.load(table, rows)
    site.load("events", her_events(library))
    site.load("items", her_work)
    site.load("users", f"user_id,interests,email\n{HER},{HOBBY},{ADDRESS}\n")
    site.load("follows", f"user_id,followed_id\n{HER},{others[0]}\n{others[1]},{HER}\n{others[2]},{others[1]}\n")
    return others


@pytest.fixture(scope="module")
def with_her(tmp_path_factory, library):
    site = Site(tmp_path_factory.mktemp("eurydice"))
    others = populate(site, library)
    site.release()
    return site, others


@pytest.fixture
def site(with_her, tmp_path):
    site = with_her[0].copy(tmp_path)
    site.others = with_her[1]
    return site


def everything_about_people(service, others):
    routes = [f"users/{user}/{route}" for user in others for route in ("who-to-follow", "similar", "notifications")]
    return repr([service.get(route, limit=100) for route in routes] + [service.get("items/her-work")])


def assert_gone(service, others):
    assert "eurydice" not in everything_about_people(service, others)
    assert service.get(f"users/{IN_A_URL}")["interests"] == []
    assert service.get(f"users/{IN_A_URL}/recommendations")["fallback"]
    assert service.get("items/her-work")["author_ids"] == others[:1]


def test_a_user_is_gone_from_responses_at_once_and_from_files_by_the_next_run(site):
    with in_process(site) as service:
        service.post(HER, service.mine(IN_A_URL)[:2], "like")
        service.set("items", "her-new-work", title="More on wood", author_ids=[HER])
        assert HER in everything_about_people(service, site.others)
        token = service.get(f"users/{IN_A_URL}/recommendations")["trace_token"]

        write_key = {"Authorization": f"Bearer {site.key('write')}"}
        assert service.client.delete(f"/v1/users/{IN_A_URL}", headers=write_key).status_code == 403
        assert service.client.delete(f"/v1/users/{IN_A_URL}").status_code == 204
        assert_gone(service, site.others)
        assert service.get("items/her-new-work")["author_ids"] == []
        assert service.get(f"traces/{token}")["user_id"] is None
        assert HER not in addresses(site.home)
        assert HER not in site.lists()["user_id"]
        assert HER not in site("sql", "SELECT DISTINCT user_id FROM events").out
        receipt = service.post(HER, ["her-work"])
        assert (receipt["erased"], receipt["duplicates"]) == (1, 0)
        assert service.client.put(f"/v1/users/{IN_A_URL}", json={"email": ADDRESS}).status_code == 410
    with in_process(site) as restarted:
        assert_gone(restarted, site.others)
    site.run()
    assert [places_with(site, text) for text in ("eurydice", HOBBY, ADDRESS)] == [set()] * 3


def test_the_command_leaves_the_release_live_and_the_others_as_they_were(site):
    live, before = site.live(), site.lists()
    site.load("events", f"user_id,item_id,timestamp\n{HER},x,never\nada,y,never\nada,z,\n", "--skip-bad-rows")
    site.load("events", f"user_id,item_id\n{HER},undone\n")
    site("undo-import", site("imports", "--json").json["imports"][-1]["id"])
    (site.home.folder("inbox", "events") / "waiting.csv").write_text(f"user_id,item_id\n{HER},x\nada,x\n")
    assert len(places_with(site, "eurydice")) > 20
    with in_process(site) as service:
        everything_about_people(service, site.others)
        service.mine(IN_A_URL)
        site("erase", HER)
        assert_gone(service, site.others)
        assert [places_with(site, text) for text in ("eurydice", HOBBY, ADDRESS)] == [set()] * 3
    assert site.live() == live
    assert site.lists().equals(before.filter(pl.col("user_id") != HER))
    assert "eurydice" not in site("review").out
    assert {"bad-rows", "inbox"} <= {place.partition(os.sep)[0] for place in places_with(site, "ada")}


@pytest.mark.slow
def test_nothing_brings_a_user_back(tmp_path, storage, library):
    site, fresh = Site(tmp_path / "site", history=True), Site(tmp_path / "fresh")
    site.configure(storage())
    fresh.configure(storage())
    others = populate(site, library)
    first = site.release()
    site("backup", tmp_path / "backup")
    site.load("events", f"user_id,item_id\nnewcomer,{library.items['item_id'][0]}\n")
    waiting = site.run()["candidate"]
    with in_process(site) as service:
        site("erase", HER)
        site("approve", waiting)
        for bring_back in (
            lambda: site("rollback"),
            lambda: site("restore", tmp_path / "backup", "--force"),
            lambda: site.load("events", pl.concat([her_events(library), library.events.head(1)])),
        ):
            bring_back()
            eventually(lambda: service.client.get("/ready").json()["release"] == first, seconds=20)
            assert_gone(service, others)
            assert places_with(site, "eurydice") == set()
    assert "filtered_items" in computed(site.run())
    fresh("restore", tmp_path / "backup")
    assert places_with(site, "eurydice") == places_with(fresh, "eurydice") == set()
    assert fresh.live() == first


def test_an_author_is_taken_out_of_the_reasons_of_other_peoples_lists(released):
    assert any("/reasons-" in place for place in places_with(released, "reader-0001"))
    released("erase", "reader-0001")
    assert places_with(released, "reader-0001") == set()


def test_erasing_a_stranger_computes_nothing_again_and_bars_their_id(site):
    site("erase", "-8845298781299428018")
    assert site("plan", "--json").json["plan"] == []
    site.load("events", "user_id,item_id\n-8845298781299428018,x\nada,x\n")
    assert places_with(site, "8845298781299428018") == set()


def test_a_user_is_given_their_data_and_nobody_elses(site, library):
    with in_process(site) as service:
        served = service.mine(IN_A_URL)
        service.post(HER, served[:1], "like")
    data = site("user-data", HER).json
    assert (data["profile"]["email"], data["items_written"]) == (ADDRESS, ["her-work"])
    assert {each["item_id"] for each in data["events"]} == {*her_events(library)["item_id"].drop_nulls(), served[0]}
    assert [each["followed_id"] for each in data["follows"]] == site.others[:1]
    assert [each["ids"] for each in data["lists_served"]] == [served]
    assert data["recommendations"]
    assert site.others[1] not in repr(data)


def test_the_lists_of_a_users_device_are_disclosed_until_it_is_shared_and_are_erased(site):
    with in_process(site) as service:
        tokens = []
        for user in (IN_A_URL, site.others[0]):
            tokens.append(service.get("users/her-tablet/recommendations")["trace_token"])
            service.now += 60
            service.client.put(f"/v1/users/{user}/visitors/her-tablet").raise_for_status()
        service.mine("her-tablet")
    assert [each["trace_token"] for each in site("user-data", HER).json["lists_served"]] == tokens
    assert site("user-data", site.others[0]).json["lists_served"] == []
    site("erase", HER)
    assert places_with(site, "her-tablet") == set()


@pytest.fixture
def small(tmp_path, storage):
    site = Site(tmp_path / "small")
    site.configure(storage())
    site.load("events", "user_id,item_id\nada,x\nbo,x\n")
    return site


def test_what_is_left_of_an_id_cannot_be_worked_out_without_the_sites_key(tmp_path):
    notes = []
    for site in (Site(tmp_path / "one"), Site(tmp_path / "other")):
        site.load("events", "user_id,item_id\nada,x\nbo,x\n")
        site("backup", site.path / "backup")
        site("erase", "ada")
        assert places_with(site, hashlib.sha256(b"erased ada").hexdigest()[:24]) == set()
        (key,) = next(site.path.glob("backup/erased-keys/*")).read_text().split()
        assert not [place for place in places_with(site, key) if "erased.txt" in place or "erased/" in place]
        notes.append((site.path / "erased.txt").read_text())
    assert notes[0][:8] != notes[1][:8]
    assert notes[0][-8:] != notes[1][-8:]


def test_more_erasures_than_a_statement_has_parameters_take_few_statements(small):
    home, users, statements = small.home, ["ada", *map(str, range(66_000))], []
    with home.state.write() as db:
        request_erasures(db, users)
    event.listen(home.state.database.engine, "before_cursor_execute", lambda *each: statements.append(each[2]))
    finish_erasures(home)
    assert len(statements) < 500
    with home.state.read() as db:
        assert not_yet_scrubbed(db) == []
        assert look_up_erased(db, ["bo", *users]) == set(users)
    assert small("sql", "SELECT user_id FROM events", "--json").json == [{"user_id": "bo"}]


def test_the_longest_id_has_one_row_in_each_table_which_is_disclosed_and_erased(small):
    user = "".join(map(chr, random.Random(0).choices(range(0x4E00, 0x9FFF), k=1_000)))
    told = (user, "user", user[::-1], 1e9, 1, "[]", False, 1)
    for added in (1, 0):
        fill_tables_by_reader(small, user)
        with small.home.state.write() as db:
            assert insert_new(db, notifications, notifications.c.keys(), [told]) == added
    with pytest.raises(IntegrityError), small.home.state.write() as db:
        db.execute(unsubscribed.insert(), {"user_id": user})
    data = small("user-data", user).json
    assert all(data[name] for name in ("notifications", "last_digest", "unsubscribed", "mail_refused", "links_revoked"))
    small("erase", user)
    with small.home.state.read() as db:
        assert not any(db.execute(select(table)).first() for table in (notifications, *BY_READER))
