"""The demo's publisher: a small site on an origin of its own, with the widget on its pages."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from http.cookies import SimpleCookie
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, urlsplit

import httpx
import polars as pl

from suggestry.core.rendering import render

_PALETTES = [
    ("#12343b", "#2d6a6f", "#e1b382", "#f3ead8"),
    ("#1d2d50", "#4a6fa5", "#f2a65a", "#eef1f6"),
    ("#5b2333", "#b8503c", "#e9b872", "#f7efe2"),
    ("#22382b", "#5c8a5a", "#c9d8a3", "#f4f1de"),
    ("#30264a", "#7a639b", "#e8a598", "#f5edf0"),
]
_SHAPES = ["M0 0h2a2 2 0 0 1-2 2z", "M0 0h2L0 2z", "M0 1a1 1 0 0 1 2 0a1 1 0 0 1-2 0", "M0 0a1 1 0 0 0 2 0z"]


def with_pages(items: pl.DataFrame, origin: str) -> pl.DataFrame:
    """The items, each with its page and its picture on the site."""
    return items.with_columns(
        url=f"{origin}/papers/" + pl.col("item_id"), image=f"{origin}/pictures/" + pl.col("item_id")
    )


def picture(item_id: str) -> str:
    """An abstract picture for a paper: six tiles as SVG, seeded by its id."""
    rng = random.Random(item_id)
    palette, tiles = rng.choice(_PALETTES), []
    for place in range(6):
        ground, figure = rng.sample(palette, 2)
        tiles.append(
            f'<g transform="translate({place % 3 * 2} {place // 3 * 2}) rotate({90 * rng.randrange(4)} 1 1)">'
            f'<path d="M0 0h2v2H0z" fill="{ground}" shape-rendering="crispEdges"/>'
            f'<path d="{rng.choice(_SHAPES)}" fill="{figure}"/></g>'
        )
    return f'<svg xmlns="http://www.w3.org/2000/svg" width="600" height="400" viewBox="0 0 6 4">{"".join(tiles)}</svg>'


@dataclass(frozen=True)
class Publisher:
    origin: str
    items: pl.DataFrame
    member: str
    """The user id that anyone who signs in to the demo site gets."""
    api: str
    browser_key: str
    write_key: str

    def page(self, path: str, cookies: SimpleCookie) -> str | None:
        found = self.items.filter(url=self.origin + path, hidden=False).to_dicts()
        if not found and path != "/":
            return None
        chosen = {name: morsel.value for name, morsel in cookies.items()}
        return render(
            "publisher.html",
            site=self,
            item=found[0] if found else None,
            consent=chosen.get("demo_consent"),
            member_token=self._member_token() if chosen.get("demo_member") else None,
        )

    @contextmanager
    def serving(self) -> Iterator[None]:
        site, address = self, urlsplit(self.origin)

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                if (path := urlsplit(self.path).path).startswith("/pictures/"):
                    self._send(picture(path), "image/svg+xml")
                elif page := site.page(path, SimpleCookie(self.headers.get("Cookie", ""))):
                    self._send(page, "text/html; charset=utf-8")
                else:
                    self.send_error(HTTPStatus.NOT_FOUND)

            def _send(self, text: str, media_type: str) -> None:
                self.send_response(HTTPStatus.OK)
                self.send_header("Content-Type", media_type)
                self.end_headers()
                self.wfile.write(text.encode())

            def log_message(self, *_: object) -> None:
                pass

        with ThreadingHTTPServer((address.hostname or "", address.port or 0), Handler) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            try:
                yield
            finally:
                server.shutdown()

    def _member_token(self) -> str:
        """Fetch a member's token from the API. This is all that a site's back end has to do for the widget."""
        url = f"{self.api}/v1/users/{quote(self.member, safe='')}/token"
        answer = httpx.post(url, headers={"Authorization": f"Bearer {self.write_key}"}, trust_env=False, timeout=30)
        return str(answer.raise_for_status().json()["token"])
