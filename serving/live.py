"""What one worker knows: the live release and the keys, kept fresh from the state database."""

import asyncio
import logging

from suggestry.home import Home
from suggestry.keys import Scope, digest, scopes_by_digest
from suggestry.releases.history import live_release
from suggestry.releases.manifests import load_manifest
from suggestry.releases.release import Release

POLL_SECONDS = 0.25

logger = logging.getLogger(__name__)


class Live:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._scopes: dict[str, Scope] = {}
        self._last_problem = ""
        self.release: Release | None = None
        """Replaced whole, so a request that reads it once sees one release."""

    def scope_of(self, key: str) -> Scope | None:
        if (hashed := digest(key)) not in self._scopes:  # It may have been made a moment ago.
            with self._home.state.read() as db:
                self._scopes = scopes_by_digest(db)
        return self._scopes.get(hashed)

    def refresh(self) -> None:
        """Switch to the live release. If that fails, the present one goes on serving."""
        try:
            with self._home.state.read() as db:
                wanted = live_release(db)
                if wanted and wanted != (self.release and self.release.id):
                    self.release = Release(self._home.lake, load_manifest(db, wanted))
                    logger.info("Serving release %s.", wanted)
        except Exception as error:
            if str(error) != self._last_problem:
                logger.error("Cannot switch to the live release: %s", error)
            self._last_problem = str(error)

    async def follow(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            await asyncio.to_thread(self.refresh)
