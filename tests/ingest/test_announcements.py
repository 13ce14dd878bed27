"""Items that are imported or sent in bulk reach the service with no build."""

from urllib.parse import quote

import pytest

from suggestry.data.tables import ITEMS
from suggestry.ingest.current import current_rows
from suggestry.ingest.posts.updates import checked_items, checked_update
from suggestry.pipeline.lifecycle import begin_build
from suggestry.storage.eventlog.entries import ImportedItem
from suggestry.storage.eventlog.log import end_of_log, read_entries
from tests.helpers.service import in_process


def announced(site):
    with site.home.state.read() as db:
        return [each for each in read_entries(db, 0, end_of_log(db)) if isinstance(each, ImportedItem)]


def last_import(site):
    return max(each["id"] for each in site("imports", "--json").json["imports"])


def test_an_imported_item_is_served_at_once_until_the_import_is_undone(released, library):
    old_id, old_title = library.items.select("item_id", "title").row(0)
    with in_process(released) as service:

        def titles():
            return [service.client.get(f"/v1/items/{quote(each, safe='')}").json()["title"] for each in ("new", old_id)]

        released.load("items", f"item_id,title,published\nnew,Zymurgy,2025-12-31\n{old_id},Mended,\n")
        assert titles() == ["Zymurgy", "Mended"]
        released("undo-import", number := last_import(released))
        assert titles() == ["Not Found", old_title]
        released("undo-import", number, "--redo")
        assert titles() == ["Zymurgy", "Mended"]
        service.set("items", "new", title="Posted")
        released("undo-import", number)
        assert titles() == ["Posted", old_title]
        service.set("items", old_id, title="Posted")
        released.load("items", library.items)
        assert titles() == ["Posted", old_title]


def test_an_item_can_be_put_after_its_import_is_undone(released):
    with in_process(released) as service:
        released.load("items", "item_id,title,tags,shelf\nnew,Zymurgy,beer,1\n")
        released("undo-import", last_import(released))
        assert service.ids("search", q="Zymurgy") == []
        service.set("items", "new", "PATCH", title="Zymurgy again")
        assert service.ids("search", q="Zymurgy") == ["new"]
        assert (service.get("items/new")["tags"], service.get("items/new")["metadata"]["shelf"]) == ([], None)


def test_only_what_changes_is_announced_and_of_a_large_change_the_newest(site, monkeypatch):
    rows = "item_id,title,published,shelf\na,{0},2024-01-01,1\nb,{0},2024-01-03,2\nc,{0},2024-01-02,3\n"
    site.load("items", rows.format("Old"))
    begin_build(site.home)
    site.load("items", rows.format("Old"))
    assert announced(site) == []
    monkeypatch.setattr("suggestry.ingest.announcements.MAX_ANNOUNCED", 2)
    site.load("items", rows.format("New"))
    assert announced(site) == [ImportedItem("b", {"title": "New"}), ImportedItem("c", {"title": "New"})]


def test_erasure_takes_an_author_out_of_what_was_announced(site):
    begin_build(site.home)
    site.load("items", "item_id,author_ids\na,gone|stays\n")
    with in_process(site) as service:
        service.client.delete("/v1/users/gone").raise_for_status()
    begin_build(site.home)
    assert [each.columns["author_ids"] for each in announced(site)] == [["stays"]]


@pytest.mark.parametrize("whole", [True, False])
def test_an_item_in_bulk_is_what_it_would_be_alone(whole):
    bodies = [
        {"id": "a", "title": "<p>A</p>", "published": "2024-03-01", "metadata": {"shelf": 1}},
        {"id": "b", "tags": ["x"], "hidden": False, "colour": "red"},
        {"id": "c", "title": None, "published": "2024", "metadata": {}},
    ]
    alone = [checked_update(ITEMS, body["id"], body, whole=whole) for body in bodies]
    assert checked_items(bodies, whole=whole) == alone


def test_items_are_set_in_bulk_all_or_none(site):
    with in_process(site) as service:
        send = service.client.request
        send("PUT", "/v1/items", json=[{"item_id": "a", "title": "A"}, {"id": 7, "title": "B"}]).raise_for_status()
        send("PATCH", "/v1/items", json=[{"item_id": "a", "tags": ["x"]}]).raise_for_status()
        for bad in ({"title": "No id"}, {"item_id": " "}, {"item_id": "d", "published": "soon"}):
            refusal = send("PUT", "/v1/items", json=[{"item_id": "c"}, bad]).json()
            assert (refusal["status"], "`$[1]`" in refusal["detail"]) == (400, True)
        assert send("PUT", "/v1/items", json=[{"item_id": "c"}] * 1_001).status_code == 400
    assert current_rows(site.home, ITEMS).select("item_id", "title", "tags").rows() == [
        ("7", "B", None),
        ("a", "A", ["x"]),
    ]


@pytest.mark.parametrize("half_edited", ["[events]\nrating_scale = [1,", "[events]\nrating_scale = [1]"])
def test_ratings_are_taken_while_the_settings_are_half_edited(site, half_edited):
    site.configure("[events]\nrating_scale = [1, 5]")
    with in_process(site) as service:

        def statuses():
            rows = ([{"user_id": "a", "item_id": "x", "rating": rating}] for rating in (4, 9))
            return [service.client.post("/v1/events", json=row).status_code for row in rows]

        assert statuses() == [200, 400]
        site.configure(half_edited)
        assert statuses() == [200, 400]
