"""The response that carries a list."""

import msgspec
from litestar.response.base import ASGIResponse
from litestar.types import Receive, Scope, Send


class JsonReply(ASGIResponse):
    """Plain JSON, with none of the work on headers and cookies that Litestar's own responses do."""

    def __init__(self, content: object) -> None:
        self.body = msgspec.json.encode(content)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(self.body))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": self.body, "more_body": False})
