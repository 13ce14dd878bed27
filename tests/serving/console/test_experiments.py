"""The form that starts an experiment, over HTTP."""

import re

import pytest

from tests.helpers.console import signed_in
from tests.helpers.readers import attributes
from tests.helpers.service import in_process

FORM = {"id": "a <b>", "client": "home", "1.name": "control", "1.share": "50", "2.name": "other", "2.share": "50"}


@pytest.fixture(scope="module")
def service(released_once, tmp_path_factory):
    site = released_once.copy(tmp_path_factory.mktemp("experiments"))
    with in_process(site) as service:
        service.site = site
        yield service


@pytest.fixture
def admin(service):
    return signed_in(service, service.site.key("admin"))


def test_the_form_makes_settings_and_a_rule_and_keeps_text_as_text(service, admin):
    changes = {"goal": "return", "2.dithering": "3", "2.action": "boost", "2.section": "Editor's <i>", "2.factor": "2"}
    held = admin.post("/console/experiments/new", **FORM | changes)
    assert all(words in held.text for words in ("has not started yet", "No article matches", "called “home”"))
    assert ("<i>" in held.text, service.get("experiments")["experiments"]) == (False, [])
    (changes["previewed"],) = attributes(held, 'name="previewed" value')
    page = admin.post("/console/experiments/new", **FORM | changes)
    assert "a &lt;b&gt;" in page.text
    assert "<i>" not in page.text
    assert "Lift in returns" in page.text
    other = service.get("experiments/a%20%3Cb%3E")["variants"]["other"]
    assert other["settings"] == {"dithering": 3}
    assert other["rules"] == [{"action": "boost", "where": "list_contains(categories, 'Editor''s <i>')", "factor": 2}]
    assert "Stop that first" in admin.post("/console/experiments/new", **FORM | changes | {"id": "second"}).text
    page = admin.post("/console/experiments/adopt", id=FORM["id"], variant="other")
    assert attributes(page, 'type="hidden" name="variant" value') == ["other"]
    stale = admin.post("/console/experiments/undo", id=FORM["id"], variant="control")
    assert (stale.status_code, "Nothing was undone" in stale.text) == (409, True)
    assert "home took <b>other</b>" in admin.get("/console").text
    assert "Editor&#39;s &lt;i&gt;" in admin.get("/console/rules").text.partition("From the experiment")[2]
    admin.post("/console/experiments/undo", id=FORM["id"], variant="other")
    assert "No experiment is running" in admin.post("/console/experiments/delete", id=FORM["id"]).text


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        ({"2.share": "40"}, "add up to 90%"),
        ({"2.share": "half"}, "must be a number"),
        ({"2.share": "nan"}, "share"),
        ({"2.dithering": "0"}, "The dithering of “other” must be a number from 1 to 1,000."),
        ({"2.name": "control"}, "a name of its own"),
        ({"2.section": "Sport"}, "needs an action"),
        ({"2.action": "exclude", "2.section": "a\0b"}, "NUL"),
        ({"id": " "}, "name is missing"),
    ],
)
def test_a_mistake_is_named_and_what_was_typed_is_kept(service, admin, mistake, cause):
    page = admin.post("/console/experiments/new", **FORM | mistake)
    assert (page.status_code, service.get("experiments")["experiments"]) == (400, [])
    assert cause in page.text.partition('role="alert">')[2].partition("</p>")[0]
    assert 'name="client" value="home"' in page.text


def test_a_preview_has_each_variants_own_list_even_after_the_baseline_is_adopted(service, admin):
    form = FORM | {"client": "portal", "1.baseline": "most_read"}

    def lists():
        page = admin.get("/console/experiments/preview", **form).text
        return [re.findall(r'<b dir="auto">(.*?)</b>', each) for each in page.split('class="listing"')[1:]]

    most_read, personal = lists()
    assert most_read != personal
    assert "has started" in admin.post("/console/experiments/new", **form).text
    admin.post("/console/experiments/adopt", id=FORM["id"], variant="control")
    assert lists() == [most_read, personal]
    for verb in ("undo", "delete"):
        admin.post(f"/console/experiments/{verb}", id=FORM["id"]).raise_for_status()


def test_an_editor_can_neither_see_nor_start_one(service):
    editor = signed_in(service, service.site.key("write"))
    assert editor.get("/console/experiments").status_code == 403
    assert editor.post("/console/experiments/new", **FORM).status_code == 403
