"""The demo's publisher: a small site on an origin of its own, with the widget on its pages."""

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
from suggestry.data.synthetic.pictures import picture


def with_pages(items: pl.DataFrame, origin: str) -> pl.DataFrame:
    """The items, each with its page and its picture on the site."""
    return items.with_columns(
        url=f"{origin}/papers/" + pl.col("item_id"), image=f"{origin}/pictures/" + pl.col("item_id")
    )


@dataclass(frozen=True)
class Publisher:
    origin: str
    items: pl.DataFrame
    member: str
    """Whoever signs in is this user."""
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
        """All that a site's back end does for the widget."""
        url = f"{self.api}/v1/users/{quote(self.member, safe='')}/token"
        answer = httpx.post(url, headers={"Authorization": f"Bearer {self.write_key}"}, trust_env=False, timeout=30)
        return str(answer.raise_for_status().json()["token"])
