"""An article's life: how real feeds write it, which item it is, and what may change it."""

from datetime import UTC, datetime
from urllib.parse import quote

import pytest

from suggestry.data.urls import Pages
from tests.helpers.service import in_process
from tests.helpers.site import PROJECT, Site
from tests.ingest.test_feeds import columns, load, post, rss

CASES, QUAY = PROJECT / "tests/ingest/cases", "https://quay.example"
NOW = datetime(2026, 12, 29, 12, tzinfo=UTC).timestamp()
NETS, TIDES, HULL = "Mending nets", "Tide tables", "Tarring a hull"


def take(site, name, *options):
    return site("import", "events" if "views" in name else "items", CASES / name, *options, "--json").json


def by_title(site, name):
    rows = columns(site, "title", name)
    return {title: f"{value:%F %R}" if name == "published" and value else value for title, value in rows}


def entry(guid, path, title="Bees", more=""):
    return f'<guid isPermaLink="false">{guid}</guid><link>{QUAY}/{path}</link><title>{title}</title>{more}'


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("author-email/feed.xml", {"authors": {NETS: ["Ann Reed"], TIDES: ["Bo Lund"]}}),
        ("nested-title/feed.xml", {"authors": {NETS: ["Ann Reed"], TIDES: ["Bo Lund"]}}),
        ("feed-dates/feed.xml", {"published": {NETS: "2026-12-12 16:15", TIDES: "2026-11-12 07:30"}}),
        ("one-flaw/feed.xml", {"text": {NETS: "Notes on mending nets.", TIDES: "High water at 6 am."}}),
        ("one-flaw/export.xml", {"text": {NETS: "Notes on mending nets.", HULL: "Warm the tar. Brush it on."}}),
        ("one-flaw/feed.json", {"tags": {NETS: ["boats", "crafts"]}}),
        ("shared-guid/export.xml", {"url": {NETS: f"{QUAY}/nets/", HULL: f"{QUAY}/hull/", TIDES: f"{QUAY}/tides/"}}),
        (
            "feed-media/feed.xml",
            {
                "image": {NETS: f"{QUAY}/nets.jpg", TIDES: f"{QUAY}/tides.jpg", "Les marées": f"{QUAY}/marees.jpg"},
                "url": {NETS: f"{QUAY}/nets/", TIDES: f"{QUAY}/tides/", "Les marées": f"{QUAY}/marees/"},
                "language": {NETS: "en", TIDES: "en", "Les marées": "fr"},
                "published": dict.fromkeys([NETS, TIDES, "Les marées"]),
                "text": {
                    NETS: "How the harbour's last netmaker works.",
                    TIDES: "High water is at six.",
                    "Les marées": "La pleine mer est à six heures.",
                },
            },
        ),
    ],
)
def test_real_feeds_are_read_rightly(site, name, expected):
    assert take(site, name)["warnings"] == []
    assert {column: by_title(site, column) for column in expected} == expected


def test_each_way_of_writing_a_field_is_read(site):
    times = {
        "Thu, 12 Nov 2026 08:30:00 CEST": "2026-11-12 06:30",
        "Thu, 12 Nov 26 08:30 EST": "2026-11-12 13:30",
        "mar, 12 mag 2026 08:30:00 +0200": "2026-05-12 06:30",
        "2026-03-04 10:00:00 PDT": "2026-03-04 17:00",
        "Thu, 01 Jan 1970 00:00:00 +0000": None,
        "Thu, 12 Nov 2026 08:30:00 IST": None,
        "03/04/2026 10:00 EST": None,
        "yesterday": None,
    }
    flawed = "<description>Tar & twine &copy; &#11;<br>1 < 2, [sic] [b]café[/b] caf\0</description>"
    people = (
        "<dc:creator>Ann Reed</dc:creator><author>ann@quay.example (Ann Reed)</author><author>bo@quay.example</author>"
    )
    picture = f'<media:thumbnail url="{QUAY}/a.jpg"/><title xml:lang="cy">Flawed title</title>'
    entries = [entry(n, n, text, f"<pubDate>{text}</pubDate>") for n, text in enumerate(times)]
    text = "Warning: PHP\n" + rss(*entries, entry("x", "x", "", flawed + people + picture)) + "Served in 3 ms"
    said = site("import", "items", site.file(text.encode().replace(b"\0", b"\xe9"), "feed.xml"))
    assert "date cannot be read have none: 3" in " ".join(said.err.split())
    assert by_title(site, "published") == times | {"Flawed title": None}
    assert columns(site, "text", "authors", "image", "language")[-1] == (
        "Tar & twine © 1 < 2, [sic] café café",
        ["Ann Reed"],
        f"{QUAY}/a.jpg",
        "cy",
    )


def test_an_item_has_its_pages_own_address(site):
    take(site, "feed-links/feed.xml")
    assert by_title(site, "url") == {NETS: f"{QUAY}/nets-41ab", TIDES: f"{QUAY}/tides/"}
    assert take(site, "feed-links/views.csv")["matched_events"] == 2


def test_other_types_of_post_are_counted_and_can_be_taken(site):
    (warning,) = take(site, "custom-types/export.xml")["warnings"]
    assert "recipe (2)" in warning
    assert take(site, "custom-types/export.xml", "--post-type", "recipe")["warnings"] == []
    assert set(by_title(site, "url")) == {NETS, "Fish pie", "Crab soup"}


def test_an_article_stays_one_item_through_every_change(site):
    body = "<description>Honey</description><pubDate>2024-03-01</pubDate>"
    for guid, path, title in [("a", "1", "Bees"), ("b", "1", "Bee"), ("b", "2", "Wasps"), ("c", "3", "Wasps")]:
        load(site, entry(guid, path, title, body))
        assert columns(site, "item_id", "url", "title") == [("a", f"{QUAY}/{path}", title)]
    load(site, entry("new", "1", "Ants"))
    site.load("items", f"item_id,url\na,{QUAY}/4\n", "--replace", "--force")
    assert columns(site, "earlier_urls") == [([f"{QUAY}/{path}" for path in "123"],)]


def test_articles_that_share_a_guid_or_a_link_stay_apart(site):
    take(site, "shared-guid/export.xml")
    load(site, entry(f"{QUAY}/?p=11", "hull/", HULL, "<description>A longer note on tarring a hull.</description>"))
    assert [by_title(site, "text")[each][:8] for each in (NETS, HULL)] == ["Notes on", "A longer"]
    for episodes in ("21", "32"):
        load(site, *(entry(each, "podcast", f"Episode {each}") for each in episodes))
    assert len(by_title(site, "url")) == 6


def test_a_source_changes_only_what_changed_in_it(site):
    def bees(title="Bees", text="Honey"):
        more = f"<content:encoded>{text}</content:encoded><category>insects</category>"
        return entry("https://blog.example/?p=1", "bees", title, more)

    load(site, post(1))
    with in_process(site) as service:
        service.set("items", "https://blog.example/?p=1", "PATCH", title="Mended", tags=["mine"])
    for entries, expected in [
        ([bees()], ("Mended", "Honey")),
        ([bees(), entry("z", "ants", "Ants")], ("Mended", "Honey")),
        ([bees(text="Wax")], ("Mended", "Wax")),
        ([post(1)], ("Mended", "Wax")),
        ([bees("Hives", "Wax")], ("Hives", "Wax")),
        ([bees()], ("Bees", "Honey")),
    ]:
        load(site, *entries)
        assert columns(site, "title", "text", "tags")[0] == (*expected, ["mine"])


def test_a_looser_form_of_an_address_never_names_another_page():
    urls = {"amp": f"{QUAY}/gear/amp/", "ours": f"{QUAY}/nets", "theirs": "https://other.example/nets"}
    pages = Pages((item_id, url, None, False) for item_id, url in urls.items())
    assert [pages.item_id(url) for url in ("/gear/amp", f"{QUAY}/amp/nets")] == ["amp", "ours"]
    for url in (f"{QUAY}/gear/", "/nets", "https://third.example/nets"):
        assert pages.item_id(url) == url


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("articles"))
    take(site, "shortcodes/export.xml")
    take(site, "url-forms/items.csv")
    assert take(site, "url-forms/views.csv")["matched_events"] == 6
    for case in ("changed-slug", "changed-guid"):
        for name in ("before.xml", "views.csv", "after.xml"):
            take(site, f"{case}/{name}")
    with in_process(site) as service:
        for path in ("first", "second"):
            service.set("items", "put", title="Put", url=f"{QUAY}/{path}")
    site.release()
    return site


def test_a_release_keeps_an_articles_addresses_and_readers(built, tmp_path):
    def item_at(url):
        return service.get("items/" + quote(url, safe=""))["id"]

    seal = "http://twice.example/?p=5"
    with in_process(built.copy(tmp_path)) as service:
        service.now = NOW
        assert service.ids("popular")[0] == item_at("https://slug.example/lighthouse/") == "s-1"
        assert service.ids("search", q="seal") == [seal]
        for reader, item_id in [("s0", "s-1"), ("g0", seal), *((f"c{number}", "nets") for number in range(6))]:
            assert set(service.mine(reader)) & {"s-1", seal, "nets"} == {"s-1", seal, "nets"} - {item_id}
        assert "nets" not in service.mine("stranger", item_id="https://www.quay.example/nets/")
        for path in ("third", "fourth"):
            service.set("items", "put", "PATCH", url=f"{QUAY}/{path}")
        assert {item_at(f"{QUAY}/{path}") for path in ("first", "second", "third", "fourth")} == {"put"}


def test_shortcodes_decide_neither_likeness_nor_search(built):
    loaf, crumb = (f"https://build.example/?p={number}" for number in (1, 2))
    with in_process(built) as service:
        service.now = NOW
        assert service.ids(f"items/{quote(loaf, safe='')}/similar")[0] == crumb
        assert service.ids("search", q="justified") == []
