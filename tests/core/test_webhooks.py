"""A webhook that asks for patience."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from suggestry.storage.notices import NoticeSettings, notify


@pytest.mark.parametrize(
    ("retry_afters", "waits", "delivered"),
    [
        (["3", "0.5"], [3, 0.5], True),
        (["", "soon"], [1, 2], True),
        (["Thu, 01 Jan 1970 00:00:07 GMT"], [7], True),
        (["3600"], [], False),
        (["0"] * 9, [0] * 4, False),
    ],
)
def test_a_429_is_tried_again_within_bounds(site, monkeypatch, retry_afters, waits, delivered):
    waited, left = [], list(retry_afters)
    monkeypatch.setattr("suggestry.core.webhooks.time", SimpleNamespace(sleep=waited.append, time=lambda: 0))

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(429 if left else 200)
            self.send_header("Retry-After", left.pop(0) if left else "")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        settings = NoticeSettings(webhook_url=f"http://127.0.0.1:{server.server_port}")
        outcome = notify(site.home.state, settings, "key", "A run failed.")
        server.shutdown()
    assert (waited, outcome) == (waits, delivered)
