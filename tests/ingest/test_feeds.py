"""Articles from feeds and exports: read, refused, polled and served."""

import gzip
import json
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import quote

import dagster as dg
import pytest

from definitions import everything
from suggestry.core.errors import SuggestryError
from suggestry.data.tables import EVENTS, ITEMS
from suggestry.ingest.current import current_rows
from suggestry.ingest.feeds.polling import changed_feeds, take_feeds
from suggestry.ingest.feeds.sources import import_sources
from tests.helpers.remains import places_with
from tests.helpers.service import in_process

BEES = {
    "item_id": "https://blog.example/?p=1",
    "title": "Bees",
    "text": "<p>Honey</p>",
    "authors": ["Ann Field"],
    "tags": ["insects"],
    "categories": ["insects"],
    "source": "Blog",
    "url": "https://blog.example/bees",
    "image": "https://blog.example/bee.jpg",
}


def rss(*items, head=""):
    return f"""
<?xml version="1.0" encoding="UTF-8"?>
<rss version="2.0" xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:wp="http://wordpress.org/export/1.2/"
  xmlns:content="http://purl.org/rss/1.0/modules/content/" xmlns:excerpt="http://wordpress.org/export/1.2/excerpt/">
<channel><title>Blog</title>{head}{"".join(f"<item>{each}</item>" for each in items)}</channel></rss>"""


def post(number, status="publish", kind="post", password=""):
    return f"""<title>Bees</title><link>https://blog.example/bees</link><guid>https://blog.example/?p={number}</guid>
<dc:creator>ann</dc:creator><excerpt:encoded>Short</excerpt:encoded>
<content:encoded><![CDATA[<p>Honey</p>]]></content:encoded><wp:post_id>{number}</wp:post_id>
<wp:post_date_gmt>2024-03-01 09:30:00</wp:post_date_gmt><wp:status>{status}</wp:status>
<wp:post_type>{kind}</wp:post_type><wp:post_password>{password}</wp:post_password>
<wp:attachment_url>https://blog.example/bee.jpg</wp:attachment_url><category domain="post_tag">insects</category>
<category domain="category">insects</category>
<wp:postmeta><wp:meta_key>_thumbnail_id</wp:meta_key><wp:meta_value>2</wp:meta_value></wp:postmeta>"""


FEEDS = {
    "rss.xml": rss(
        """<guid>https://blog.example/?p=1</guid><title>Bees</title><link>https://blog.example/bees</link>
        <description>Short</description><content:encoded><![CDATA[<p>Honey</p>]]></content:encoded>
        <dc:creator>Ann Field</dc:creator><category>insects</category><pubDate>Fri, 01 Mar 2024 10:30:00 +0100</pubDate>
        <enclosure url="https://blog.example/bee.jpg" type="image/jpeg"/>""",
        "<guid>2</guid><description>There is no excerpt because this is a protected post.</description>",
    ),
    "export.xml": rss(
        post(1),
        post(2, kind="attachment"),
        *(post(3, status) for status in ("draft", "private", "future", "pending", "trash")),
        post(4, password="secret"),
        post(5, kind="nav_menu_item"),
        head="""<wp:wxr_version>1.2</wp:wxr_version><wp:author><wp:author_login>ann</wp:author_login>
        <wp:author_display_name>Ann Field</wp:author_display_name></wp:author>""",
    ),
    "blog.atom": """<feed xmlns="http://www.w3.org/2005/Atom" xmlns:app="http://www.w3.org/2007/app"><title>Blog</title>
        <author><name>Ann Field</name></author><entry><id>https://blog.example/?p=1</id><title>Bees</title>
        <link href="https://blog.example/bees"/><link rel="enclosure" type="image/png" href="https://blog.example/bee.jpg"/>
        <updated>2024-03-01T09:30:00Z</updated><content type="html">&lt;p>Honey&lt;/p></content>
        <category term="insects"/></entry><entry><id>2</id><app:control><app:draft>yes</app:draft></app:control></entry>
        </feed>""",
    "feed.json": json.dumps(
        {
            "title": "Blog",
            "authors": [{"name": "Ann Field"}],
            "items": [
                {key: BEES[key] for key in ("title", "tags", "url", "image")}
                | {"id": BEES["item_id"], "content_html": BEES["text"], "date_published": "2024-03-01T09:30:00Z"}
            ],
            "version": "https://jsonfeed.org/version/1.1",
        }
    ),
}


@pytest.fixture
def web():
    """A server whose `pages` are text, or a status, headers and chunks, or a function of the request's headers."""
    web = SimpleNamespace(pages={}, asked=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            web.asked.append(self.path)
            page = web.pages.get(self.path.replace("?token=secret", ""), (404, {}, []))
            page = page(self.headers) if callable(page) else page
            status, headers, chunks = (200, {}, [page.encode()]) if isinstance(page, str) else page
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            with suppress(OSError):
                for chunk in chunks:
                    self.wfile.write(chunk)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        web.url = f"http://127.0.0.1:{server.server_port}"
        yield web
        server.shutdown()


def load(site, *items, options=()):
    return site("import", "items", site.file(rss(*items), "posts.xml"), *options, "--json").json


def columns(site, *names):
    return current_rows(site.home, ITEMS).select(names).rows()


@pytest.mark.parametrize("name", FEEDS)
def test_every_format_gives_the_published_article_alone_from_a_file_or_a_url(site, web, name):
    web.pages = {"/old": (301, {"Location": "/feed"}, []), "/feed": FEEDS[name]}
    expected = BEES | {"text": "Honey", "published": datetime(2024, 3, 1, 9, 30, tzinfo=UTC)}
    for source in (site.file(FEEDS[name], name), f"{web.url}/old"):
        site("import", "items", source, "--replace", "--force")
        assert columns(site, *expected) == [tuple(expected.values())]


def test_a_feed_gives_categories_and_spoils_nothing_that_an_export_gave(site):
    def entry(number, text):
        labels = "".join(f"<category>{name}</category>" for name in ("Nature", "insects", "Sponsored"))
        return f"<guid>https://blog.example/?p={number}</guid>{labels}{text}"

    load(site, post(1).replace('"category">insects', '"category">Nature'))
    imported = load(site, *(entry(number, "<description>Ho</description>") for number in (1, 2)))
    assert imported["served_columns"] == []
    assert columns(site, "text", "tags", "categories") == [
        ("Honey", ["insects", "Sponsored"], ["Nature", "Sponsored"]),
        ("Ho", *[["Nature", "insects", "Sponsored"]] * 2),
    ]
    load(site, entry(1, "<content:encoded>Cut</content:encoded>"), entry(2, "<description>Ha</description>"))
    assert columns(site, "text") == [("Cut",), ("Ha",)]


@pytest.mark.parametrize(
    ("withheld", "options"),
    [
        ({"status": "private"}, ["--map", "item_id=post_id"]),
        ({"status": "draft"}, ["--sql", "SELECT post_id AS item_id, text FROM file"]),
        ({"password": "x"}, ["--map", "item_id=post_id", "--replace", "--force"]),
    ],
)
def test_a_post_is_hidden_while_exports_withhold_it(site, withheld, options):
    load(site, post(1), post(2), post(3), options=options)
    with in_process(site) as service:
        service.set("items", "2", "PATCH", hidden=True)
    secrets = [post(number, **withheld).replace("Honey", "Secret") for number in (1, 2, 4)]
    assert load(site, *secrets, options=options)["filtered_out"] == {"not published": 3}
    assert [row for row in columns(site, "item_id", "hidden") if row[0] != "3"] == [("1", True), ("2", True)]
    assert not places_with(site, "Secret")
    load(site, post(1), post(2), post(3), options=options)
    assert columns(site, "item_id", "hidden", "text") == [
        ("1", False, "Honey"),
        ("2", True, "Honey"),
        ("3", None, "Honey"),
    ]


def test_the_service_hears_at_once_of_a_withheld_post_which_no_feed_brings_back(released):
    entry = "<guid>https://blog.example/?p=1</guid><title>Bees</title>"
    with in_process(released) as service:
        for items, status in (
            ([post(1, "draft"), post(1)], 200),
            ([post(1, "trash")], 404),
            ([entry], 404),
            ([post(1)], 200),
        ):
            load(released, *items)
            assert service.client.get(f"/v1/items/{quote(BEES['item_id'], safe='')}").status_code == status


def test_a_feed_is_read_in_its_own_encoding_and_its_links_are_web_addresses(site, web):
    items = "<title>蜂</title><link>/a</link>", '<guid isPermaLink="false">b</guid><link>javascript:x()</link>'
    content = gzip.compress(rss(*items).replace("UTF-8", "Shift_JIS").encode("shift_jis"))
    web.pages["/feed"] = 200, {"Content-Encoding": "gzip"}, [content]
    site("import", "items", f"{web.url}/feed")
    assert columns(site, "item_id", "title", "url") == [("b", None, None), (f"{web.url}/a", "蜂", f"{web.url}/a")]


def test_a_url_may_be_any_file_and_a_file_may_be_a_feed_by_any_name(site, web):
    web.pages = dict.fromkeys(["/a.csv", "/log"], "user_id,item_id\nann,a\n")
    assert site("import", "events", f"{web.url}/a.csv?token=secret", "--json").json["rows"] == 1
    assert site("import", "events", f"{web.url}/log", "--format", "csv", "--json").json["rows"] == 1
    assert site("import", "items", site.file(FEEDS["rss.xml"], "feed"), "--format", "feed", "--json").json["rows"] == 1
    with pytest.raises(SuggestryError, match="a feed holds items"):
        import_sources(site.home, EVENTS, [str(site.file(FEEDS["rss.xml"], "rss.xml"))])


def endless(chunk, pause=0.0):
    while True:
        time.sleep(pause)
        yield chunk


LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        ((200, {}, endless(b" ", 0.05)), "did not arrive within"),
        ((200, {}, endless(b" " * 2**20)), "more than 1 MB"),
        ((200, {"Content-Encoding": "gzip"}, [gzip.compress(b" " * 2**21)]), "more than 1 MB"),
        ((200, {"Content-Encoding": "gzip, gzip"}, []), "other than gzip"),
        ((302, {"Location": "/feed"}, endless(b" " * 1000)), "redirects more than"),
        ((500, {}, []), "status 500"),
        (FEEDS["rss.xml"][:-30], "not well-formed XML"),
        (rss("<title><b>Bees</title>"), "line 5: Opening and ending tag mismatch"),
        (FEEDS["feed.json"][:-30], "not a well-formed JSON Feed"),
        (f'<!DOCTYPE rss [<!ENTITY e0 "ha">{LAUGHS}]><rss>&e9;</rss>', "defines XML entities"),
        ('<!DOCTYPE rss [<!ENTITY e SYSTEM "beside.txt">]><rss>&e;</rss>', "defines XML entities"),
        (rss("<a>" * 500 + "</a>" * 500), "Excessive depth"),
        ("<!DOCTYPE html><p>Sign in", "but a web page"),
        (rss("<a/>" * 2_000), "more than 1,500 tags"),
        ("<opml/>", "this is not RSS"),
        (rss(*"abcd"), "more than 3 entries"),
        (rss(), "no published articles"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_bad_feed_is_refused_with_its_cause_and_without_its_token(site, web, monkeypatch, page, cause):
    monkeypatch.setattr("suggestry.ingest.feeds.fetching.MAX_DOWNLOAD_BYTES", 2**20)
    monkeypatch.setattr("suggestry.ingest.feeds.documents.MAX_TAGS", 1_500)
    monkeypatch.setattr("suggestry.ingest.feeds.formats.MAX_ENTRIES", 3)
    if "arrive" in cause:
        monkeypatch.setattr("suggestry.ingest.feeds.fetching.DOWNLOAD_SECONDS", 0.3)
    web.pages["/feed"] = page
    with pytest.raises(SuggestryError, match=f"^{web.url}/feed: .*{cause}"):
        import_sources(site.home, ITEMS, [f"{web.url}/feed?token=secret"])


def test_the_sensor_imports_what_changes_and_reports_a_failing_feed_once(site, web):
    site.configure(f'[feeds]\nurls = ["{web.url}/missing", "{web.url}/feed"]')
    defs = everything(site.home)

    def tick():
        sensor, context = defs.resolve_sensor_def("import_feeds"), dg.build_sensor_context(resources=defs.resources)
        job = defs.resolve_job_def(sensor.job_name)
        return [job.execute_in_process(raise_on_error=False) for _ in sensor.evaluate_tick(context).run_requests]

    web.pages["/feed"] = rss("<guid>a</guid><title>One</title>")
    (run,) = tick()
    assert "/missing: the server answered with status 404" in run.failure_data_for_node("take_from_feeds").error.message
    web.pages["/feed"] = rss("<guid>a</guid><title>One</title>", head="<lastBuildDate>now</lastBuildDate>")
    assert tick() == []
    web.pages["/feed"] = rss("<guid>b</guid><title>Two</title>")
    assert [run.success for run in tick()] == [True]
    assert current_rows(site.home, ITEMS)["title"].to_list() == ["One", "Two"]


def numbered(*numbers, head=""):
    return rss(*(f"<guid>{n}</guid><pubDate>{n} Mar 2024 09:00 GMT</pubDate>" for n in numbers), head=head)


def next_page(href):
    return f'<a:link xmlns:a="http://www.w3.org/2005/Atom" rel="next" href="{href}"/>'


@pytest.mark.parametrize("is_wordpress", [False, True])
def test_a_poll_follows_next_pages_until_it_meets_known_articles(site, web, is_wordpress):
    def publish(newest):
        for page, first in enumerate(range(newest, 0, -5), 1):
            wordpress = "<generator>https://wordpress.org/?v=7</generator>"
            head = wordpress if is_wordpress else next_page(f"?paged={page + 1}")
            web.pages["/feed" + f"?paged={page}" * (page > 1)] = numbered(*range(first, first - 5, -1), head=head)
        web.asked.clear()

    site.configure(f'[feeds]\nurls = ["{web.url}/feed"]')
    for newest, requests in ((10, 3), (25, 4)):
        publish(newest)
        assert take_feeds(site.home).warnings == []
        assert (len(columns(site, "item_id")), len(web.asked)) == (newest, requests)


@pytest.mark.parametrize(
    ("href", "said"),
    [
        (None, "There may be a gap"),
        ("/feed", "There may be a gap"),
        ("/broken", "past page 1: the server answered with status 500"),
        ("http://localhost:PORT/2", "past page 1: the next is on another host"),
        ("/away", "past page 1: the next is on another host"),
        ("/2", "past page 2: one import reads up to 2 pages"),
    ],
)
def test_a_gap_is_reported(site, web, webhook, monkeypatch, href, said):
    monkeypatch.setattr("suggestry.ingest.feeds.sources.MAX_PAGES", 2)
    site.configure(f'{webhook.setting}[feeds]\nurls = ["{web.url}/feed"]')
    site("import", "items", site.file(numbered(1), "old.xml"))
    port = web.url.rpartition(":")[2]
    web.pages = {
        "/feed": numbered(9, head=next_page(href.replace("PORT", port)) if href else ""),
        "/2": numbered(8, head=next_page("/3")),
        "/broken": (500, {}, []),
        "/away": (302, {"Location": f"http://localhost:{port}/2"}, []),
    }
    assert said in take_feeds(site.home).warnings[0]
    assert said in webhook.texts[0]
    assert ("9",) in columns(site, "item_id")
    assert ("/2" in web.asked) == (href == "/2")


def test_a_poll_goes_on_after_a_next_page_that_failed(site, web, monkeypatch):
    def publish(newest):
        for page, first in enumerate(range(newest, 0, -2), 1):
            web.pages[f"/{page}"] = numbered(first, first - 1, head=next_page(f"/{page + 1}"))

    site.configure(f'[feeds]\nurls = ["{web.url}/1"]')
    now = time.time()
    monkeypatch.setattr("time.time", lambda: now)
    publish(6)
    for reply in ((503, {}, []), (429, {"Retry-After": "3600"}, [])):
        web.pages["/2"] = reply
        assert changed_feeds(site.home)
        assert "not read past page 1" in take_feeds(site.home).warnings[0]
    web.asked.clear()
    assert (changed_feeds(site.home), web.asked) == ([], [])
    publish(8)
    now += 3601
    assert take_feeds(site.home).warnings == []
    assert (len(columns(site, "item_id")), changed_feeds(site.home)) == (8, [])


def test_polls_are_conditional_and_wait_as_long_as_the_server_asks(site, web, monkeypatch):
    def feed(headers):
        conditions.append((headers["If-None-Match"], headers["If-Modified-Since"]))
        return (304, {}, []) if headers["If-None-Match"] else (200, validators, [numbered(1).encode()])

    conditions, validators = [], {"ETag": '"1"', "Last-Modified": "Fri, 01 Mar 2024 09:00:00 GMT"}
    site.configure(f'[feeds]\nurls = ["{web.url}/feed"]')
    web.pages["/feed"] = feed
    assert changed_feeds(site.home)
    assert take_feeds(site.home).articles == 1
    assert not changed_feeds(site.home)
    assert conditions == [(None, None), (None, None), tuple(validators.values())]

    now = time.time()
    monkeypatch.setattr("time.time", lambda: now)
    for wait in ("3600", formatdate(now + 3601 + 3600, usegmt=True)):
        web.pages["/feed"], web.asked = (429, {"Retry-After": wait}, []), []
        assert changed_feeds(site.home)
        assert "status 429" in take_feeds(site.home).refusals[0]
        now += 3500
        assert (changed_feeds(site.home), len(web.asked)) == ([], 1)
        web.pages["/feed"], now = feed, now + 101
        assert changed_feeds(site.home)
        assert (take_feeds(site.home).refusals, len(web.asked)) == ([], 2)
