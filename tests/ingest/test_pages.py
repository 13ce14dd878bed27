"""Articles from a site's own pages: read, polled, and kept within limits."""

import gzip
import json
import threading
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from suggestry.data.tables import ITEMS
from suggestry.ingest.current import current_rows, imported_items
from suggestry.ingest.feeds.polling import changed_feeds, take_feeds
from suggestry.ingest.pages.articles import Page
from suggestry.ingest.pages.visits import load_visits, save_visits
from tests.helpers.website import page, website

TEXT = "<p>The nets came in heavy this morning, and the whole quay turned out to help with the sorting.</p>" * 3
DATED = f'<article><h1>Mending nets</h1><time datetime="2026-03-01T16:15:00Z">1 March</time>{TEXT}</article>'
TEASERS = "".join(
    f'<article><h2><a href="/{n}">Story {n}</a></h2><time datetime="2026-03-0{n}"></time>{TEXT}</article>'
    for n in (1, 2, 3)
)
OG_ARTICLE = '<meta property="og:type" content="article">'


@pytest.fixture
def web(monkeypatch):
    monkeypatch.setattr("suggestry.ingest.pages.crawler.PAUSE_SECONDS", 0)
    with website() as web:
        yield web


def load(site, web, path="/sitemap.xml", *options, status=0):
    outcome = site("import", "items", web.origin + path, *options, status=status)
    return outcome.out + outcome.err


def poll(site, web):
    """The paths that one poll fetches, besides the sitemap."""
    site.configure(f'[feeds]\nurls = ["{web.origin}/sitemap.xml"]')
    web.take_requests()
    if changed_feeds(site.home):
        assert not take_feeds(site.home).refusals
    return [path for path in web.take_requests() if path != "/sitemap.xml"]


def let_pass(site, web, **duration):
    visits = load_visits(site.home, source := f"{web.origin}/sitemap.xml").values()
    save_visits(site.home, source, [replace(each, at=each.at - timedelta(**duration)) for each in visits], [])


def titles(site):
    return sorted(current_rows(site.home, ITEMS).remove(hidden=True)["title"])


def linked_data(*types):
    graph = {"@context": "https://schema.org", "@graph": [{"@type": name} for name in types]}
    return f'<script type="application/ld+json">{json.dumps(graph)}</script>'


def test_one_page_gives_every_column(site, web):
    web.publish("/nets", "Crème & 1 < 2", head='<link rel="canonical" href="/nets/">')
    load(site, web, "/nets")
    row = current_rows(site.home, ITEMS).row(0, named=True)
    assert (row["item_id"], row["url"]) == (f"{web.origin}/nets/",) * 2
    assert (row["authors"], row["categories"], row["language"]) == (["Ann Reed"], ["Baking"], "en")
    assert (row["image"], row["published"]) == (f"{web.origin}/Baking.svg", datetime(2026, 3, 1, 8, 30, tzinfo=UTC))
    assert row["title"] == "Crème & 1 < 2"
    assert "& 1 < 2: anyone who takes up sourdough bread soon has to think about yeast" in row["text"]
    assert not any(words in row["text"] for words in ("About us", "All rights"))

    web.pages["/nets/"] = 410, {}, ""
    load(site, web, "/nets/")
    assert titles(site) == []


def test_a_page_is_decoded_as_it_declares_and_keeps_its_time_of_day():
    markup = page("Marées", DATED.replace("Mending nets", "Marées d\u2019été"), '<meta charset="windows-1252">')
    columns = Page(markup.encode("cp1252"), "https://quay.example/a", httpx.Headers()).columns
    assert (columns["title"], columns["published"]) == ("Marées d\u2019été", "2026-03-01T16:15:00+00:00")


@pytest.mark.parametrize(
    ("markup", "is_article"),
    [
        pytest.param(page("Nets", DATED), True, id="one dated text"),
        pytest.param(page("Nets", DATED + TEASERS), True, id="with teasers under it"),
        pytest.param(page("Nets", TEXT, OG_ARTICLE), True, id="Open Graph"),
        pytest.param(page("Nets", TEXT, linked_data("WebPage", "BlogPosting")), True, id="JSON-LD"),
        pytest.param(page("About", f"<h1>About</h1>{TEXT}"), False, id="an undated text"),
        pytest.param(page("About", TEXT, OG_ARTICLE + linked_data("WebPage")), False, id="a page of WordPress"),
        pytest.param(page("Tag", f"<h1>Tag</h1>{TEASERS}"), False, id="a list"),
        pytest.param(page("Tag", TEXT, OG_ARTICLE + linked_data("CollectionPage")), False, id="a declared list"),
        pytest.param(page("Rope", DATED, linked_data("Product")), False, id="a product"),
        pytest.param("%PDF-1.7 \0\0", False, id="no HTML"),
        pytest.param("", False, id="nothing"),
    ],
)
def test_which_pages_are_articles(markup, is_article):
    assert Page(markup.encode(), "https://quay.example/a", httpx.Headers()).is_article is is_article


def test_a_poll_fetches_only_what_is_new_or_changed_and_hides_what_is_gone(site, web):
    for name in ("kept", "edited", "deleted", "noindex", "renamed", "unlisted"):
        web.publish(f"/{name}", name.title())
    web.listed["/"] = "2026-03-01"
    assert "1 with no article" in load(site, web)
    assert poll(site, web) == []
    assert "Imported 0 rows" in load(site, web)

    later = "2026-03-02T00:00:00Z"
    web.publish("/new", "New", at=later)
    web.publish("/edited", "Corrected", at=later)
    web.publish("/noindex", "Noindex", at=later, head='<meta name="ROBOTS" content="follow, noindex">')
    web.publish("/moved", "Moved", at=later)
    web.pages |= {"/deleted": (404, {}, ""), "/renamed": (301, {"Location": "/moved"}, "")}
    web.listed = {path: at for path, at in web.listed.items() if path not in ("/deleted", "/renamed", "/unlisted")}
    assert set(poll(site, web)) == {"/new", "/edited", "/noindex", "/moved", "/deleted", "/renamed", "/unlisted"}
    assert titles(site) == ["Corrected", "Kept", "Moved", "New", "Unlisted"]
    assert current_rows(site.home, ITEMS).filter(title="Moved")["item_id"].item() == f"{web.origin}/renamed"
    assert poll(site, web) == []

    web.publish("/deleted", "Restored")
    assert poll(site, web) == ["/deleted"]
    assert "Restored" in titles(site)


def test_a_missing_page_is_soon_fetched_again_and_an_unchanged_one_is_not_stored_again(site, web):
    for name in ("nets", "rope"):
        web.publish(f"/{name}", name.title())
    web.pages["/sitemap.xml"] = web.sitemap({"/posts.xml": "2026-01-01"}, index=True)
    web.pages["/posts.xml"] = lambda _: web.sitemap(web.listed)
    poll(site, web)
    nets, web.pages["/nets"] = web.pages["/nets"], (404, {}, "")
    for hours, is_fetched in ((31 * 24, True), (0, False), (2, True), (2, False), (23, True)):
        let_pass(site, web, hours=hours)
        assert (("/nets" in poll(site, web)), titles(site)) == (is_fetched, ["Rope"])
    web.pages["/nets"] = nets
    load(site, web)
    assert titles(site) == ["Nets", "Rope"]
    assert sum(batch.height for batch in imported_items(site.home) if "title" in batch) == 2


def test_a_firewall_stops_a_crawl_and_an_import_retries_what_gave_no_article(site, web):
    web.publish("/nets", "Nets")
    web.listed |= {"/draft": "2026-02-01"} | {f"/{number}": "2026-01-01" for number in range(12)}
    web.pages |= {"/draft": page("Soon", "")} | {f"/{number}": (403, {}, "") for number in range(12)}
    assert "Left for the next import or poll: 2." in load(site, web)
    for path in ("/draft", "/0"):
        web.publish(path, path, at=web.listed[path])
    load(site, web)
    assert titles(site) == ["/0", "/draft", "Nets"]


def test_an_article_that_redirects_to_a_section_or_a_successor_is_hidden(site, web):
    for name in ("dropped", "outdated", "successor"):
        web.publish(f"/{name}", name.title())
    load(site, web)
    web.pages["/section"] = page("Section", TEASERS)
    web.pages |= {"/dropped": (301, {"Location": "/section"}, ""), "/outdated": (301, {"Location": "/successor"}, "")}
    del web.listed["/dropped"], web.listed["/outdated"]
    poll(site, web)
    assert titles(site) == ["Successor"]


def test_a_teaser_and_a_day_leave_a_full_text_and_a_time_alone(site, web):
    full, at = "All of the story. " * 200 + "The end.", datetime(2026, 3, 1, 16, 15, tzinfo=UTC)
    site("import", "items", site.file(f"item_id,url,text,published\n1,{web.origin}/nets,{full},{at}", "items.csv"))
    for title in ("Nets", "Mended nets"):
        web.publish("/nets", title, at="2026-03-01")
        load(site, web, "/nets")
        assert current_rows(site.home, ITEMS).select("title", "text", "published").rows() == [(title, full, at)]


def test_a_known_sitemap_or_page_keeps_to_its_host_though_it_looks_like_a_feed(site, web):
    web.publish("/story?p=1", "Nets")
    web.pages["/map.xml"] = web.sitemap(web.listed)
    load(site, web, "/map.xml")
    site.configure(f'[feeds]\nurls = ["{web.origin}/map.xml"]')
    with website() as other:
        web.pages |= dict.fromkeys(["/map.xml", "/story?p=1", "/feed/"], (302, {"Location": f"{other.origin}/f"}, ""))
        assert "on another host" in take_feeds(site.home).refusals[0]
        for path in ("/map.xml", "/story?p=1"):
            assert "on another host" in load(site, web, path, status=1)
        assert other.asked == []
        other.pages["/f"] = "<rss><channel><item><guid>1</guid><title>Rope</title></item></channel></rss>"
        load(site, web, "/feed/")
    assert titles(site) == ["Nets", "Rope"]


def test_an_import_that_was_undone_can_be_made_again(site, web):
    web.publish("/nets", "Nets")
    load(site, web)
    site("undo-import", 1)
    assert poll(site, web) == []
    load(site, web)
    assert titles(site) == ["Nets"]


def test_an_index_is_followed_to_the_sitemaps_that_have_changed(site, web):
    index = {"/old.xml.gz": "2025-01-01", "/new.xml": "2026-01-01", "/sitemap.xml": None}
    web.publish("/old", "Old", at="2025-01-01")
    web.publish("/new", "New")
    web.pages |= {
        "/sitemap.xml": lambda _: web.sitemap(index, index=True),
        "/old.xml.gz": gzip.compress(web.sitemap({"/old": "2025-01-01"})[2].encode()),
        "/new.xml": lambda _: web.sitemap({path: at for path, at in web.listed.items() if path != "/old"}),
    }
    assert poll(site, web) == ["/new.xml", "/old.xml.gz", "/new", "/old"]
    assert poll(site, web) == []
    web.publish("/newer", "Newer")
    index["/new.xml"] = "2026-03-01"
    assert poll(site, web) == ["/new.xml", "/newer"]
    assert titles(site) == ["New", "Newer", "Old"]


def test_no_other_host_is_contacted_and_robots_txt_is_obeyed(site, web):
    with website() as other:
        away = 302, {"Location": f"{other.origin}/story"}, ""
        web.publish("/nets", "Nets", head=f'<link rel="canonical" href="{other.origin}/nets">')
        web.publish("/private/plans", "Plans")
        web.pages |= {"/away": away, "/sitemap-away.xml": away, "/in": (302, {"Location": "/private/plans"}, "")}
        web.pages["/robots.txt"] = f"User-agent: *\nDisallow: /private/*\nSitemap: {other.origin}/sitemap.xml"
        web.listed |= dict.fromkeys(["/away", "/in", f"{other.origin}/story"])
        index = dict.fromkeys(["/sitemap.xml", "/sitemap-away.xml", f"{other.origin}/sitemap.xml"])
        web.pages["/index.xml"] = web.sitemap(index, index=True)
        said = load(site, web, "/index.xml")
        assert "3 on another host, 2 disallowed by robots.txt" in said
        for path in ("/away", "/sitemap-away.xml"):
            assert f"{other.origin}/story is on another host" in load(site, web, path, status=1)
        assert "disallowed by robots.txt" in load(site, web, "/private/plans", status=1)
        assert other.asked == []
    assert "/private/plans" not in web.asked
    assert current_rows(site.home, ITEMS)["url"].to_list() == [f"{web.origin}/nets"]


def test_a_big_site_is_read_newest_first_and_the_rest_later(site, web):
    for day in (1, 3, 2):
        web.publish(f"/{day}", f"Day {day}", at=f"2026-03-0{day}")
    second, web.pages["/2"] = web.pages["/2"], (429, {"Retry-After": "3600"}, "")
    said = load(site, web)
    assert "The site asks for a wait of 3,600 seconds. Pages fetched: 1. Left for the next import or poll: 2." in said
    assert "--replace needs all" in load(site, web, "/sitemap.xml", "--replace", status=1)
    assert titles(site) == ["Day 3"]
    assert poll(site, web) == ["/2"]
    web.pages["/2"] = second
    assert poll(site, web) == []
    load(site, web)
    assert titles(site) == ["Day 1", "Day 2", "Day 3"]


def test_requests_are_as_far_apart_as_robots_txt_asks(site, web):
    for number in range(3):
        web.publish(f"/{number}", "Nets")
    web.pages["/robots.txt"] = "User-agent: *\nCrawl-delay: 0.3"
    started = time.monotonic()
    load(site, web)
    assert web.last_asked_at - started >= 0.9


def test_a_site_that_is_slow_endless_or_huge_is_cut_off(site, web, monkeypatch):
    web.pages["/robots.txt"] = 500, {}, ""
    assert "robots.txt: the server answered with status 500" in load(site, web, status=1)
    del web.pages["/robots.txt"]

    for number in range(100):
        web.pages[f"/sitemap-{number}.xml"] = web.sitemap({f"/sitemap-{number + 1}.xml": None}, index=True)
    assert "Sitemaps read: 51." in load(site, web, "/sitemap-0.xml", "--minutes", 60, status=1)

    web.pages["/sitemap.xml.gz"] = gzip.compress(b"<urlset>" + b" " * 60 * 2**20, 1)
    assert "more than 50 MB" in load(site, web, "/sitemap.xml.gz", status=1)
    web.pages["/sitemap-cut.xml"] = web.sitemap({"/a": None})[2][:-20]
    assert "not well-formed" in load(site, web, "/sitemap-cut.xml", status=1)

    web.pages |= {"/huge": "<html>" + "x" * 6 * 2**20, "/deep": "<html>" + "<div>" * 60_000}
    web.pages["/loop"] = 302, {"Location": "/loop"}, ""
    web.listed = dict.fromkeys(["/huge", "/deep", "/loop"])
    assert "more than 5 MB" in (said := load(site, web, status=1))
    assert "2 not fetched, 1 too large" in said

    web.listed = {f"/{number}": None for number in range(60_000)}
    web.pages |= dict.fromkeys(web.listed, (500, {}, ""))
    assert "cut off at 50,000" in (said := load(site, web, status=1))
    assert "failing or very slow. Pages fetched: 10." in said

    over, web.listed = threading.Event(), {"/0": None, "/1": None}
    web.pages["/0"] = lambda _: over.wait(60) and ""
    monkeypatch.setattr("suggestry.ingest.pages.crawling.MAX_FAILING_SECONDS", 0)
    monkeypatch.setattr("suggestry.ingest.feeds.fetching.DOWNLOAD_SECONDS", 3)
    said = load(site, web, status=1)
    over.set()
    assert "did not arrive within 3 seconds. Stopped, since the site is failing or very slow" in said
    assert not site.path.exists()
