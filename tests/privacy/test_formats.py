"""A home and a backup in each released format. `stored/make.py` made them, and noted what they hold."""

import hashlib
import json
import tarfile
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pytest
from alembic import command, config
from sqlalchemy import select, text

from suggestry.analytics.running_totals import totals_by_day
from suggestry.bundle.manifests import load_manifest
from suggestry.bundle.release import Release
from suggestry.delivery.mail.ledger import is_subscribed, mailed_items
from suggestry.privacy.scrubbing import finish_erasures
from suggestry.storage.eventlog.entries import Erase
from suggestry.storage.eventlog.log import end_of_log, read_entries
from suggestry.storage.eventlog.tombstones import look_up_erased
from suggestry.storage.schema import manifests
from suggestry.storage.state import State
from suggestry.stream.following import Follower
from tests.helpers.queries import plan_of, standard
from tests.helpers.remains import places_with
from tests.helpers.service import in_process
from tests.helpers.site import Site

BEFORE_THE_BACKUP, AFTER_THE_BACKUP, PENDING = ERASED = ("erased-first", "erased-later", "erased-pending")


only_0003 = pytest.mark.parametrize("old", ["0003"], indirect=True)


@pytest.fixture(params=["0003", "0005"])
def old(request, tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).parents[1] / "stored" / f"{request.param}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)  # The home knows its backup by a relative path.
    return SimpleNamespace(
        site=Site(tmp_path), revision=request.param, **json.loads((tmp_path / "facts.json").read_text())
    )


def unkeyed(user_id):
    return hashlib.sha256(f"erased {user_id}".encode()).hexdigest()[:24]


@contextmanager
def serving(site, old):
    with in_process(site) as service:
        service.now = old.now
        yield service


def assert_totals_hold(site, old):
    days = site("report", "--json", "--by", "day").json["by"]["day"]
    for now, then in zip(days, old.report["by"]["day"], strict=True):
        assert now.items() >= (then | {"finishes": 0, "conversions": 0}).items()
    assert [day["clicks"] for day in days] == [1, 1]
    with site.home.state.read() as db:
        running = totals_by_day(db, "client", range(100_000))
    assert running.filter(day=running["day"].max())["clicks"].sum() == 1


def assert_whole(site, old, erased):
    for now, then in zip(site("imports", "--json").json["imports"], old.imports, strict=True):
        assert now.items() >= then.items()
    assert site("sql", "SELECT count(*) AS n FROM events WHERE user_id NOT LIKE 'erased%'", "--json").json == old.events
    assert_totals_hold(site, old)
    assert site.live() == old.live
    assert site.lists().filter(user_id=old.reader)["item_id"].to_list() == old.list
    with site.home.state.read() as db:
        assert not is_subscribed(db, old.reader)
    with serving(site, old) as service:
        answers = [
            service.client.get("/v1/popular", headers={"Authorization": f"Bearer {key}"}).status_code
            for key in (old.key, old.revoked_key)
        ]
        assert answers == [200, 401]
        if old.revision >= "0005":
            assert_rule_and_experiment_hold(service, old)
        assert service.get(f"traces/{old.trace_token}")["served"][0]["item_id"] == old.clicked
        assert service.post(old.reader, [old.clicked], "click", event_id="click-1")["duplicates"] == 1
        for user in (old.reader, *ERASED):
            assert service.get(f"users/{user}/recommendations")["fallback"] == (user in erased)
        assert [service.post(user, [old.clicked])["erased"] for user in erased] == [1] * len(erased)
        signed_in = service.client.get(old.link[old.link.index("/sign-in/") :], follow_redirects=False)
        assert "set-cookie" in signed_in.headers


def assert_rule_and_experiment_hold(service, old):
    (rule,) = service.get("rules")["rules"]
    assert rule.items() >= old.rules[0].items()
    experiment = service.get("experiments/first-test")
    assert (experiment["started"], experiment["stopped"]) == (old.experiment["started"], None)
    for name, then in old.experiment["variants"].items():
        assert all(experiment["variants"][name][each] == then[each] for each in ("share", "readers", "lists", "served"))
    assert old.excluded in service.ids("popular", limit=100)
    assert old.excluded not in service.ids("popular", limit=100, client="trial")
    for reader, variant in old.variant_of.items():
        assert service.get(f"users/{reader}/recommendations", client="trial")["variant"] == variant


def test_a_home_opens_whole_and_rolls_back(old):
    with Follower(old.site.home, plan_of(old.site.folder, standard()), {}, "taste") as run:
        assert run.summary() == old.stream
        assert run.model.knows(old.reader)
    assert_whole(old.site, old, ERASED)
    old.site("rollback")
    assert old.site.lists().filter(user_id=old.reader)["item_id"].to_list() == old.first_list
    with serving(old.site, old) as service:
        assert service.get(f"users/{old.reader}/recommendations")["release"] == old.first


@only_0003
def test_a_release_of_format_1_keeps_its_format_catalogue_and_reasons_through_an_erasure(old):
    home = old.site.home
    with home.state.read() as db:
        manifest = load_manifest(db, old.live)
    sentences = [json.loads(why)[2] for why in home.lake.read(manifest.parts["reasons"])["why"]]
    sentences = [said.replace("Matches your", "Related to your") for said in sentences]  # Until a request checks it.
    release = Release(home.lake, manifest)
    assert [release.reason_in_words(row) for row, said in enumerate(sentences) if said] == [*filter(None, sentences)]
    assert release.lists.get(PENDING)

    finish_erasures(home)
    assert places_with(old.site, PENDING) == set()
    with home.state.read() as db:
        assert {stored["format"] for stored in db.scalars(select(manifests.c.manifest))} == {1}
    with serving(old.site, old) as service:
        for user in range(30):
            service.post(f"new-{user}", [old.clicked, "not-in-the-catalogue"], "like")
        served = service.get(f"users/{old.reader}/recommendations", limit=100)
        assert (served["release"], served["fallback"]) == (old.live, False)
        assert "not-in-the-catalogue" not in repr([served, service.get("trending"), service.get("popular")])
    assert release.settings.only_listed


@pytest.mark.slow
def test_the_next_run_finishes_the_erasure_and_leaves_no_unkeyed_hash(old):
    assert all(places_with(old.site, unkeyed(user)) for user in ERASED[:2]) == (old.revision == "0003")
    assert Site(old.site.folder, history=True).run()["status"] == "awaiting_approval"
    assert [places_with(old.site, each) for user in ERASED for each in (user, unkeyed(user))] == [set()] * 6
    assert {path.suffix for path in Path("backup/erased").iterdir()} == {".txt"}
    assert_totals_hold(old.site, old)


def test_a_backup_is_restored_whole_to_any_storage(old, storage, tmp_path):
    fresh = Site(tmp_path / "fresh")
    fresh.configure(storage())
    fresh("restore", "backup")
    assert_whole(fresh, old, [BEFORE_THE_BACKUP, AFTER_THE_BACKUP])
    assert places_with(fresh, AFTER_THE_BACKUP) == places_with(fresh, unkeyed(AFTER_THE_BACKUP)) == set()


@pytest.mark.parametrize("folder", [".", "fresh"])
def test_a_backup_keeps_out_whom_the_upgraded_home_has_erased(old, tmp_path, folder):
    finish_erasures(old.site.home)
    (site := Site(tmp_path / folder))("restore", "backup", "--force")
    with site.home.state.read() as db:
        assert look_up_erased(db, [old.reader, *ERASED]) == set(ERASED)
    assert [places_with(site, user) for user in ERASED] == [set()] * 3


@contextmanager
def first_released_database(site):
    with patch.object(State, "_migrate"):
        state = site.home.state
    with state.write() as db:
        state.database.make_room(db)
        settings = config.Config(attributes={"connection": db})
        settings.set_main_option("script_location", "suggestry.storage:migrations")
        command.upgrade(settings, "0003")
        yield db


def test_either_database_learns_from_its_traces_what_has_been_mailed(site, storage):
    site.configure(storage())
    lists = [("ada", "email", "ab"), ("ada", "email", "bc"), ("ada", "web", "d"), ("cy", "email", "e")]
    trace = text("INSERT INTO traces VALUES (:id, :user, :client, NULL, 'recommendations', 'r', false, 1, :served)")
    with first_released_database(site) as db:
        db.execute(text("INSERT INTO digests VALUES ('ada', true, '2025-01-01'), ('bo', true, '2025-01-01')"))
        for number, (user, client, items) in enumerate(lists):
            served = json.dumps([[item, "popular"] for item in items])
            db.execute(trace, {"id": number, "user": user, "client": client, "served": served})
    with site.home.state.read() as db:
        assert [mailed_items(db, user) for user in ("ada", "bo", "cy")] == [["a", "b", "c"], [], []]


def test_either_database_migrates_its_erasures(site, storage):
    site.configure(storage())
    with first_released_database(site) as db:
        for user, pending in (("ada", None), ("bo", "bo")):
            mark = "0" * 8 + unkeyed(user)
            db.execute(text("INSERT INTO erasures VALUES (:mark, :id, '2025-01-01')"), {"mark": mark, "id": pending})
            entry = f'{{"type":"erase","mark":"{mark}"}}'.encode()
            db.execute(text("INSERT INTO log (received, entry) VALUES (0, :entry)"), {"entry": entry})
    with site.home.state.read() as db:
        assert look_up_erased(db, ["ada", "bo", "cy"]) == {"ada", "bo"}
        assert list(read_entries(db, 0, end_of_log(db))) == [Erase(), Erase("bo")]
