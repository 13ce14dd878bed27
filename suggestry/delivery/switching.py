"""Load the live release, bring it up to date with the log, and switch to another when that goes live."""

import logging
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass

from suggestry.analytics.experiments.assignment import RunningExperiments
from suggestry.bundle.manifests import load_manifest
from suggestry.bundle.release import Release
from suggestry.core.arrays import NO_ITEMS
from suggestry.core.errors import StorageError, SuggestryError
from suggestry.delivery.searcher import Searcher
from suggestry.graph import live_graph
from suggestry.ranking import kernels
from suggestry.recommend import scoring
from suggestry.recommend.live.checkpoints import Checkpoints
from suggestry.recommend.live.state import LiveState
from suggestry.recommend.query import Query
from suggestry.recommend.request import Request
from suggestry.releases.history import live_release
from suggestry.releases.retention import cache_lock, checkpoint_folder, trim_cache
from suggestry.site.home import Home
from suggestry.storage.databases import Direct
from suggestry.storage.eventlog.log import end_of_log
from suggestry.storage.site import last_rewrite
from suggestry.stream.notifications.notifier import notified_until

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Serving:
    """What a worker serves from. It is replaced whole, so a request that holds one sees one release."""

    live: LiveState
    searcher: Searcher
    checkpoints: Checkpoints
    experiments: RunningExperiments
    replayed_until: int
    """The state's log offset when it was loaded."""


class Switcher:
    """Holds a worker's `Serving`. Any thread may call `refresh`, but only the event loop may call `current`."""

    def __init__(self, home: Home, clock: Callable[[], float]) -> None:
        self._home, self._clock, self._lock = home, clock, threading.RLock()
        self.serving: Serving | None = None

    def current(self, db: Direct) -> Serving | None:
        """What to serve from, with every write that any worker has acknowledged."""
        while serving := self.serving:
            serving.live.catch_up(db)
            if serving.live.last_blank <= serving.replayed_until:
                return serving
            # An entry was blanked before this state read it. It may have been an erasure, so wait for a replay.
            with self._lock, suppress(Exception):  # The periodic refresh says what is wrong.
                if self.serving is serving:
                    self.serving = None
                    self.refresh()
        return None

    def refresh(self) -> None:
        """Switch to the live release and the log as it is now. If that fails, the present state goes on serving."""
        with self._lock:
            while loaded := self._load_if_changed():
                with self._home.state.read() as db:
                    # A replay that a rewrite overtook may hold a user's entries and lack their erasure.
                    if last_rewrite(db) == loaded.checkpoints.rewrite:
                        self.serving = loaded
                        logger.info("Serving release %s.", loaded.live.release.id)
                    trim_cache(db, self._home)

    def _load_if_changed(self) -> Serving | None:
        home, present = self._home, self.serving.checkpoints if self.serving else None
        with home.state.read() as db:
            wanted, rewrite = live_release(db), last_rewrite(db)
            if not wanted:  # Not yet, or a restore has gone back to before the first.
                self.serving = None
            if not wanted or (present and (present.release.id, present.rewrite) == (wanted, rewrite)):
                return None
            manifest, notified, end = load_manifest(db, wanted), notified_until(db), end_of_log(db)
            folder = checkpoint_folder(db, home)
        checkpoints = Checkpoints(folder, cache_lock(home), Release(home.lake, manifest), rewrite)
        with closing(home.state.direct()) as own:
            live = checkpoints.load(own) or LiveState(checkpoints.release)
            live.notified_until = notified
            live.catch_up(own)
            if live.offset < end:
                raise StorageError("The database went away while the log was being replayed.")
            with suppress(SuggestryError):  # The task that keeps checkpoints says what is wrong.
                checkpoints.save_if_due(live, own)
        searcher = Searcher(live, home.folder("cache", "search"))
        self._warm_up(live, searcher)
        return Serving(live, searcher, checkpoints, RunningExperiments(live), live.offset)

    def _warm_up(self, live: LiveState, searcher: Searcher) -> None:
        """Load the kernels and the search index, so that no reader waits for them."""
        live_graph.warm_up()
        kernels.warm_up()
        live.people.hubs_and_authorities(NO_ITEMS, "")
        scoring.warm_up(Request(live, Query(item_ids=[live.release.item_ids.text(0)]), self._clock()))
        with suppress(Exception):  # Lists are still worth serving. Each search tries again, and says if it fails.
            searcher.open()
