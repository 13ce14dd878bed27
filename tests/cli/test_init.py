"""The first day: from a site's address to a release, with no log."""

import io
import re
import time
from urllib.parse import quote

import pytest

from tests.helpers.service import in_process
from tests.helpers.website import page, website


@pytest.fixture
def web(monkeypatch):
    monkeypatch.setattr("suggestry.ingest.pages.crawler.PAUSE_SECONDS", 0)
    with website() as web:
        yield web


def test_from_an_address_to_lists_with_no_terminal_and_twice(site, web, monkeypatch):
    web.publish_all()
    entry = f"<item><guid>post-1</guid><title>From the feed</title><link>{web.origin}/baking/0</link></item>"
    web.pages["/news.rss"] = f"<rss><channel><title>The Quay</title>{entry}</channel></rss>"
    web.pages["/"] = page("The Quay", "", '<link rel="alternate" type="application/rss+xml" href="/news.rss">')
    site.configure("# Ours\n[feeds]\nevery_minutes = 5  # often\n")

    monkeypatch.setattr("sys.stdin", io.StringIO(""))
    said = site("init", web.origin).out
    assert "those that need events stand aside" in said
    assert "Read next, under" in said
    assert (site.live(), f"suggestry approve {site.run()['candidate']}" in said) == (None, True)

    web.take_requests()
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    said = site("init", web.origin, "--service-url", "lists.quay.example").out
    assert f"{site.live()} is live" in said
    assert not set(web.take_requests()) & set(web.listed)
    assert site.home.settings.feeds.urls == (f"{web.origin}/news.rss", f"{web.origin}/sitemap.xml")
    assert site.home.settings_file.read_text().startswith("# Ours\n[feeds]\nevery_minutes = 5  # often\n")
    assert site("sql", "SELECT count(*) AS n FROM items", "--json").out.count("18") == 1

    (key,) = re.findall(r'<script async src="https://lists.quay.example/widget.js\?key=(.*?)">', said)
    with in_process(site) as service:
        service.now = time.time()
        asked = {"item_id": f"{web.origin}/garden/3", "lists": [{"list": "read-next", "limit": 4}]}
        headers = {"Authorization": f"Bearer {key}", "Origin": web.origin}
        gardening = 0
        for _ in range(30):  # Each visit has its own order. The page is "A winter of tomato gardening".
            service.now += 1800
            listed = service.client.post("/v1/lists", json=asked, headers=headers).text
            assert len(re.findall("A winter of|tomato gardening", listed)) >= 2
            gardening += listed.count("tomato gardening")
        assert gardening >= 45  # Of 120 places. Chance would give about 35.
        assert all("/garden/" in each for each in service.ids(f"items/{quote(asked['item_id'], '')}/similar", limit=5))
        assert [each[-1] for each in service.ids("popular", limit=9)[3:]] == list("111222")


def test_a_site_with_nothing_to_read_is_refused_and_no_home_is_made(site, web):
    with website() as other:
        del web.pages["/sitemap.xml"]
        web.pages["/robots.txt"] = f"Sitemap: {other.origin}/sitemap.xml"
        web.pages["/"] = page("Quay", "", f'<link rel="alternate" type="application/rss+xml" href="{other.origin}/f">')
        said = site("init", web.origin, status=1).err
        assert "there is no feed or sitemap" in said
        assert f"{other.origin}/sitemap.xml is on another host" in said

        web.pages["/"] = 301, {"Location": other.origin}, ""
        assert "If the site is there now, give that address" in site("init", web.origin, status=1).err
        assert other.asked == []

    web.pages["/robots.txt"] = "User-agent: *\nDisallow: /"
    assert "`User-agent: Suggestry`" in site("init", web.origin, status=1).err
    assert "is not a web address" in site("init", "ftp://127.0.0.1/", status=1).err

    web.pages = {"/": page("Quay", ""), "/sitemap.xml": web.sitemap({"/": None})}
    assert "1 with no article" in site("init", web.origin, status=1).err
    assert not site.path.exists()
