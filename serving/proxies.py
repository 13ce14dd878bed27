"""Run an app behind proxies. It takes the place of uvicorn's `proxy_headers`, which forgets who connected."""

import os
from typing import Any

from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from suggestry.site.settings.sign_on import PEER

TRUSTED_VARIABLE = "FORWARDED_ALLOW_IPS"
"""Uvicorn's own variable for the proxies whose `X-Forwarded-For` is believed, separated by commas."""


class BehindProxies:
    """ASGI middleware. It notes the peer's address, for single sign-on, before the reader's is put in its place."""

    def __init__(self, app: Any) -> None:
        self._app = ProxyHeadersMiddleware(app, os.environ.get(TRUSTED_VARIABLE, "127.0.0.1,::1"))

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if client := scope.get("client"):
            scope[PEER] = client[0]
        await self._app(scope, receive, send)
