"""The rules' pages over HTTP, as an editor uses them."""

import re
from html import unescape

import pytest
from sqlalchemy import select

from suggestry.storage.schema import traces
from tests.helpers.console import signed_in
from tests.helpers.readers import attributes
from tests.helpers.service import in_process
from tests.helpers.site import eventually


@pytest.fixture(scope="module")
def running(released_once, tmp_path_factory):
    site = released_once.copy(tmp_path_factory.mktemp("rules"))
    with in_process(site) as service:
        service.site = site
        service.editor = signed_in(service, site("keys", "create", "--scope", "editor", "--name", "Desk").out)
        yield service


@pytest.fixture
def service(running):
    yield running
    for rule in running.get("rules")["rules"]:
        running.editor.post("/console/rules/delete", id=rule["id"])


def preview(service, **form):
    return service.editor.get("/console/rules/preview", **{"id": "mine", "client": "home"} | form)


def save(service, **form):
    (previewed,) = attributes(preview(service, **form), 'name="previewed" value')
    return service.editor.post("/console/rules/save", **{"id": "mine", "client": "home"} | form, previewed=previewed)


def titles(page, heading="With this rule"):
    section = page.text.partition(f'aria-label="{heading}"')[2].partition("</section>")[0]
    return [unescape(title) for title in re.findall(r'<b dir="auto">(.*?)</b>', section)]


def served(service, path="popular"):
    return [entry["resource"] for entry in service.get(path, client="home")["recommendations"]]


def test_a_preview_is_the_list_that_saving_gives_and_changes_nothing_itself(service):
    before = served(service)
    form = {"action": "exclude", "values": [before[0]["categories"][0], ""], "shown_list": "popular"}
    page = preview(service, **form)
    assert titles(page, "Without it") == [each["title"] for each in before] != titles(page)
    assert (served(service), service.get("rules")["rules"]) == (before, [])
    assert "is saved" in save(service, **form).text
    assert [each["title"] for each in served(service)] == titles(page)
    assert service.get("rules/mine")["who"].startswith("Desk (key")


def test_a_preview_leaves_no_trace(service):
    preview(service, action="cap", client="previewed")
    service.get("popular", client="served")

    def traced():
        with service.site.home.state.read() as db:
            return set(db.scalars(select(traces.c.client))) & {"previewed", "served"}

    assert eventually(traced, seconds=20) == {"served"}


def test_a_changed_pin_is_previewed_as_the_later_rule(service):
    first, second = served(service)[5:7]
    for name, item in (("mine", first), ("theirs", second)):
        service.set("rules", name, action="pin", item_id=item["id"])
    assert titles(preview(service, action="pin", item_id=first["id"]))[:2] == [first["title"], second["title"]]


def test_an_article_is_found_by_parts_of_its_title_even_before_it_is_published(service):
    def found(words):
        return attributes(service.editor.get("/console/rules/find", action="pin", words=words), 'name="item_id" value')

    released = served(service)[0]
    assert released["id"] in found(released["title"].upper()[2:-2])
    assert found(released["url"]) == [released["id"]]
    service.set("items", "soon", title="Quokkas: 100% ready", published="2030-01-01")
    service.set("items", "gone", title="Quokkas: 100% ready", hidden=True)
    assert (found("100% quokk"), found("quokk.s"), found(" ")) == (["soon"], [], [])
    assert "cannot show the article now" in preview(service, action="pin", item_id="soon").text
    service.set("items", "whole", title="Łódź\N{RIGHT SINGLE QUOTATION MARK}s Café", published="2001-01-01")
    service.set("items", "longer", title="Lodz's cafe closes")
    assert found("lodz's  cafe") == found("ŁÓDŹ'S CAFÉ") == ["whole", "longer"]


def test_the_list_says_why_a_pin_cannot_show(service):
    kept_out = served(service)[0]
    service.set("items", "embargoed", title="Later", published="2030-01-01")
    service.set("rules", "none", action="exclude", client="home", where=f"item_id = '{kept_out['id']}'")
    service.set("rules", "fine", action="pin", client="app", item_id=kept_out["id"])
    assert "Cannot show now" not in service.editor.get("/console/rules").text
    for item_id, why in (("embargoed", "not published yet"), ("nowhere", "unknown"), (kept_out["id"], "Another rule")):
        service.set("rules", "stuck", action="pin", client="home", item_id=item_id)
        assert why in service.editor.get("/console/rules").text


def test_the_lists_under_an_article_are_previewed(service):
    top = served(service)[0]
    for name in ("related", "read-next"):
        page = preview(service, action="cap", shown_list=name)
        assert f"under the most read article, “{top['title']}”" in unescape(page.text)
        assert titles(page, "Without it")
        assert top["title"] not in titles(page)


def test_any_change_is_undone_unless_the_page_is_stale(service):
    for most in (1, 2, 3):
        service.set("rules", "changed", action="cap", by="source", most=most)

    def undo(change, version):
        return service.editor.post("/console/rules/undo", id="changed", change=change, version=version).status_code

    assert [undo(2, 3), undo(2, 3), undo(3, 3), undo(9, 4)] == [200, 200, 409, 400]
    assert [each["most"] for each in service.get("rules/changed/history")["changes"]] == [1, 3, 2, 1]
    assert (undo(1, 4), service.get("rules")["rules"]) == (200, [])


def test_a_slip_is_warned_of_and_only_what_was_previewed_is_saved(service):
    page = preview(service, action="require", values="Sprot", client="hoem")
    assert all(words in page.text for words in ("leaves the list empty", "No article matches", "called “hoem”"))
    (previewed,) = attributes(page, 'name="previewed" value')
    again = service.editor.post("/console/rules/save", action="require", id="a", values="Spurt", previewed=previewed)
    assert "not saved yet" in again.text
    assert not service.get("rules")["rules"]


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ({"action": "pin"}, "Find the article"),
        ({"action": "exclude"}, "Give a value"),
        ({"action": "exclude", "values": "a\0"}, "NUL"),
        ({"action": "exclude", "column": "", "where": "sorce = 'a'"}, "unknown column"),
        ({"action": "boost", "values": "a", "factor": "lots"}, "must be a number"),
        ({"action": "boost", "values": "a", "factor": "0"}, "The factor must be a number from 0.000001 to 1,000,000."),
        ({"action": "cap", "most": "1.5"}, "must be a whole number"),
        ({"action": "cap", "readers": "teir = 'paid'"}, "unknown column"),
        ({"action": "cap", "until": "soon"}, "is not a time"),
        ({"action": "cap", "until": "9999-12-31T23:59-05:00"}, "years 1970 to 9999"),
        ({"action": "cap", "since": "2027-01-02T00:00", "until": "2027-01-01T00:00"}, "must be later"),
        ({"action": "cap", "id": " "}, "name is missing"),
    ],
)
def test_a_mistake_is_named_and_the_form_is_kept(service, form, message):
    page = save(service, client="typed", **form)
    assert (page.status_code, message in page.text) == (400, True)
    assert attributes(page, 'name="client" value') == ["typed"]


def test_what_is_typed_stays_text(service):
    sql, markup = "x') OR true OR ('", '"><script>'
    service.set("items", "odd", title="Odd", categories=[sql])
    form = {"action": "require", "values": [sql, markup], "id": markup}
    for page in (preview(service, **form), save(service, **form)):
        assert ("&lt;script&gt;" in page.text, "<script>" in page.text) == (True, False)
    assert [each["id"] for each in served(service, "latest")] == ["odd"]


def test_nobodys_rule_is_overwritten_unseen(service):
    service.set("rules", "taken", action="cap", by="source", most=1)
    assert "Choose another name" in save(service, action="cap", id="taken").text
    (version,) = set(attributes(service.editor.get("/console/rules/edit", id="taken"), 'name="version" value'))
    service.set("rules", "taken", action="cap", by="source", most=3)
    assert "since you saw it" in save(service, action="cap", id="taken", version=version).text
    assert service.get("rules/taken")["most"] == 3


def test_a_stale_page_changes_no_rule_that_a_colleague_has_changed_or_deleted(service):
    service.set("rules", "shared", action="cap", by="source", most=1)
    (version,) = set(attributes(service.editor.get("/console/rules/edit", id="shared"), 'name="version" value'))
    service.set("rules", "shared", action="cap", by="source", most=2)

    def refusals(what):
        form = {"id": "shared", "version": version}
        pages = [service.editor.post(f"/console/rules/{verb}", **form) for verb in ("end", "delete")]
        pages.append(save(service, action="cap", most=3, **form))
        return [(page.status_code, f"has been {what} by key" in page.text) for page in pages]

    assert refusals("changed") == [(409, True)] * 3
    assert attributes(service.editor.get("/console/rules"), 'name="version" value') == ["2"]
    service.client.delete("/v1/rules/shared").raise_for_status()
    assert refusals("deleted") == [(409, True)] * 3
    assert service.editor.post("/console/rules/restore", id="shared", version=version).status_code == 409
    assert len(service.get("rules/shared/history")["changes"]) == 3


def test_a_rule_is_ended_deleted_and_brought_back_however_often_a_button_is_pressed(service):
    before = served(service)
    service.set("rules", "lead", action="pin", item_id=before[5]["id"])
    for _ in range(2):
        assert 'aria-label="Ended"' in service.editor.post("/console/rules/end", id="lead", version=1).text
        assert served(service) == before
        service.now += 1
    for _ in range(2):
        assert "Undo" in service.editor.post("/console/rules/delete", id="lead", version=2).text
    assert service.editor.get("/console/rules/edit", id="lead").status_code == 404
    for _ in range(2):
        assert "is back" in service.editor.post("/console/rules/restore", id="lead", version=3).text
    assert len(service.get("rules/lead/history")["changes"]) == 4
    assert "is back" not in service.editor.get("/console/rules").text
    service.set("rules", "later", action="cap", by="source", most=1, **{"from": "2030-01-01T00:00:00Z"})
    assert "has not started" in service.editor.post("/console/rules/end", id="later").text


def test_a_post_without_the_sessions_token_or_with_nonsense_is_refused(service):
    service.set("rules", "kept", action="cap", by="source", most=1)
    for verb in ("save", "end", "delete", "restore", "undo"):
        assert service.editor.post(f"/console/rules/{verb}", id="kept", csrf_token="x").status_code == 403
        assert service.editor.post(f"/console/rules/{verb}", id="\0", action="x").status_code in (400, 404)
    assert len(service.get("rules/kept/history")["changes"]) == 1
    stale = service.editor.post("/console/rules/save", action="cap", id="typed", csrf_token="x")
    (draft,) = (link for link in attributes(stale, "href") if "/preview?" in link)
    assert attributes(service.editor.get(draft), 'name="id" value') == ["typed"]


def test_an_editor_who_is_held_to_a_family_changes_only_its_rules(service):
    for rule_id, clients in (("ours", ["weekly-home", "daily-home"]), ("others", ["daily-home", "weekly-home"])):
        for client in clients:
            service.set("rules", rule_id, action="cap", by="source", most=1, client=client)
    own_session = dict(service.client.cookies)
    held = signed_in(service, service.site("keys", "create", "--scope", "editor", "--client", "daily-*").out.strip())

    def save_as_held(rule_id, client):
        form = {"action": "cap", "id": rule_id, "client": client, "version": 0 if rule_id == "new" else 2}
        (previewed,) = attributes(held.get("/console/rules/preview", **form), 'name="previewed" value')
        return held.post("/console/rules/save", **form, previewed=previewed).status_code

    try:
        refused = [("others", "daily-home"), ("ours", "weekly-home"), ("ours", ""), ("new", "d*")]
        assert [save_as_held(*each) for each in refused] == [403] * 4
        for verb, rule_id, change in [
            ("end", "others", 0),
            ("delete", "others", 0),
            ("undo", "others", 1),
            ("undo", "others", 2),
            ("undo", "ours", 2),
        ]:
            assert held.post(f"/console/rules/{verb}", id=rule_id, change=change).status_code == 403
        assert {each["version"] for each in service.get("rules")["rules"]} == {2}
        assert attributes(held.get("/console/rules"), 'name="id" value') == ["ours"]
        assert attributes(held.get("/console/rules/new"), 'name="client" value') == ["daily-*"]
        assert [save_as_held("new", "daily-*"), held.post("/console/rules/delete", id="ours").status_code] == [200, 200]
    finally:
        service.client.cookies = own_session
