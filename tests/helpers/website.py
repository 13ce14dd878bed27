"""A small publisher's site on loopback, with only pages and a sitemap."""

import html
import json
import threading
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SUBJECTS = {
    "Baking": ("sourdough bread", "flour yeast dough crust oven loaf starter"),
    "Sailing": ("harbour sailing", "tide keel anchor mooring wind dinghy chart"),
    "Garden": ("tomato gardening", "soil compost seedling greenhouse pruning harvest roots"),
}
ANGLES = [
    "Getting into {}",
    "When {} goes wrong",
    "Tools for {}",
    "A winter of {}",
    "What {} costs",
    "Children and {}",
]


class Website:
    def __init__(self, origin):
        self.origin, self.asked, self.widget = origin, [], ""
        self.pages = {}
        """For each path, its body, or (status, headers, body), or a function of the request that gives either."""
        self.listed = {}
        """The sitemap's paths, with their `lastmod`."""
        self.pages["/"] = page("The Quay", "<h1>The Quay</h1><p>News from the harbour.</p>")
        self.pages["/sitemap.xml"] = lambda _: self.sitemap(self.listed)

    def sitemap(self, listed, index=False):
        root, entry = ("sitemapindex", "sitemap") if index else ("urlset", "url")
        rows = "".join(
            f"<{entry}><loc>{self.origin * path.startswith('/')}{path}</loc>"
            f"{f'<lastmod>{at}</lastmod>' if at else ''}</{entry}>"
            for path, at in listed.items()
        )
        body = f'<?xml version="1.0"?><{root} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{rows}</{root}>'
        return 200, {"Content-Type": "application/xml"}, body

    def publish(self, path, title, section="Baking", at="2026-03-01T09:30:00+01:00", head=""):
        subject, words = SUBJECTS[section]
        data = {"@context": "https://schema.org", "@type": "NewsArticle", "headline": title, "datePublished": at}
        data["author"] = [{"@type": "Person", "name": "Ann Reed"}]
        head += (
            f'<script type="application/ld+json">{json.dumps(data)}</script>'
            f'<meta property="article:section" content="{section}"><meta property="og:image" content="/{section}.svg">'
        )
        title = html.escape(title)
        text = "".join(
            f"<p>{title}: anyone who takes up {subject} soon has to think about {each}.</p>" for each in words.split()
        )
        self.pages[path] = lambda _: page(title, f"<article><h1>{title}</h1>{text}</article>{self.widget}", head)
        self.listed[path] = at

    def publish_all(self):
        """Six articles on each subject, a day apart, up to yesterday."""
        for number, angle in enumerate(ANGLES):
            at = (datetime.now(UTC) - timedelta(days=number + 1)).isoformat(timespec="seconds")
            for hue, (section, (subject, _)) in enumerate(SUBJECTS.items()):
                self.publish(f"/{section.lower()}/{number}", angle.format(subject), section, at)
                picture = f'<svg xmlns="http://www.w3.org/2000/svg" style="background: hsl({30 + 90 * hue} 40% 70%)"/>'
                self.pages[f"/{section}.svg"] = 200, {"Content-Type": "image/svg+xml"}, picture

    def take_requests(self):
        """The paths asked for since the last call, but for robots.txt."""
        asked, self.asked = self.asked, []
        return [path for path in asked if path != "/robots.txt"]


def page(title, body, head=""):
    return f"""<!doctype html><html lang="en-GB"><head><title>{title} | The Quay</title>{head}</head>
<body style="max-width: 60em; margin: auto"><nav><a href="/">Home</a> <a href="/about">About us</a></nav>
<main>{body}</main><footer>© 2026 The Quay. All rights reserved.</footer></body></html>"""


@contextmanager
def website():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            site.asked.append(self.path)
            site.last_asked_at = time.monotonic()
            reply = site.pages.get(self.path, (404, {}, "Not found"))
            reply = reply(self) if callable(reply) else reply
            status, headers, body = reply if isinstance(reply, tuple) else (200, {}, reply)
            with suppress(OSError):
                self.send_response(status)
                for name, value in ({"Content-Type": "text/html; charset=utf-8"} | headers).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body.encode() if isinstance(body, str) else body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        site = Website(f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.05}).start()
        try:
            yield site
        finally:
            server.shutdown()
