"""The one Dagster code server that the UI and the daemon share.

Left to themselves, each would start a code server of its own, and the daemon would replace its own every minute.
This one is reloaded only when there is a reason to.
"""

import json
import logging
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from cli.daemon import watched
from suggestry.core.errors import SuggestryError
from suggestry.site.home import Home
from suggestry.storage.artifacts.code import forget_changed_code, hash_code

_LOCATION = "suggestry"
_SECONDS_TO_START = 180
_SECONDS_BETWEEN_CHECKS = 30
_LOADED = "{ repositoriesOrError { ... on RepositoryConnection { nodes { name } } } }"
_RELOAD = f'mutation {{ reloadRepositoryLocation(repositoryLocationName: "{_LOCATION}") {{ __typename }} }}'

logger = logging.getLogger(__name__)


@contextmanager
def watched_code_server(home: Home) -> Iterator[Path]:
    """Serve the definitions until the block ends, and yield a workspace file that points to them."""
    # A code server has no login, so its socket is in a private folder. The home's path may be too long for a socket.
    with tempfile.TemporaryDirectory(prefix="suggestry-") as folder:
        socket, workspace = Path(folder, "code"), Path(folder, "workspace.yaml")
        location = {"grpc_server": {"socket": str(socket), "location_name": _LOCATION}}
        workspace.write_text(json.dumps({"load_from": [location]}))
        command = ["dagster", "code-server", "start", "--module-name", "definitions", "--location-name", _LOCATION]
        command += ["--socket", str(socket), "--startup-timeout", str(_SECONDS_TO_START), "--log-level", "error"]
        with watched(home, "Dagster's code server", command):
            deadline = time.monotonic() + _SECONDS_TO_START
            while not socket.exists() and time.monotonic() < deadline:
                time.sleep(0.1)
            yield workspace


class _Sources:
    """What a home's definitions are made from: its settings file, and the code of its models."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._modules: set[str] = set()
        """The module of every model that the settings have named. A mistake in the settings removes none."""

    def version(self) -> object:
        with suppress(SuggestryError):
            self._modules |= {each.model.__module__ for each in Home(self._home.path).settings.models.values()}
        forget_changed_code()
        path = self._home.settings_file
        return path.exists() and path.read_bytes(), hash_code(*sorted(self._modules))


@contextmanager
def reloading_when_needed(home: Home, host: str, port: int) -> Iterator[None]:
    """Have the UI at this address reload the definitions when their sources change, or when it has none."""
    ending, sources = threading.Event(), _Sources(home)
    url = httpx.URL(scheme="http", host=host, port=port, path="/graphql")

    def keep_current(loaded: object) -> None:
        with httpx.Client(trust_env=False, timeout=_SECONDS_TO_START) as ui:
            while not ending.wait(_SECONDS_BETWEEN_CHECKS):
                try:
                    found = ui.post(url, json={"query": _LOADED}).raise_for_status().json()["data"]
                    if (version := sources.version()) != loaded or not found["repositoriesOrError"].get("nodes"):
                        ui.post(url, json={"query": _RELOAD}).raise_for_status()
                        loaded = version
                except Exception as error:  # A model's file may be half written. The next check tries again.
                    logger.warning("The Dagster UI could not be brought up to date with the settings: %s", error)

    threading.Thread(target=keep_current, args=[sources.version()], daemon=True).start()
    try:
        yield
    finally:
        ending.set()
