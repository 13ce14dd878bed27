"""The continuous queries that a worker runs. Each has threads of its own, so no list waits for one to catch up."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, TypeVar

from suggestry.core.errors import StorageError, SuggestryError
from suggestry.data.kinds import EventSettings
from suggestry.site.home import Home
from suggestry.site.settings.streams import StreamSettings
from suggestry.stream.checkpoints import drop_others

if TYPE_CHECKING:
    from suggestry.stream.following import Follower

_POLL_SECONDS, _RETRY_SECONDS = 0.25, 30
_REST = 10
"""After a checkpoint or a fresh start, the next waits at least this many times as long as that took."""

T = TypeVar("T")
logger = logging.getLogger(__name__)


class Stream:
    def __init__(self, home: Home, name: str, settings: StreamSettings, event_names: dict[str, str]) -> None:
        self._home, self._name, self._settings, self._event_names = home, name, settings, event_names
        self.problem: str | None = None
        self._run: Follower | None = None
        self._owner = ThreadPoolExecutor(1)
        """The only thread that uses or replaces `_run`."""
        self._stopping = threading.Event()

    async def consult(self, work: "Callable[[Follower], T]") -> T | None:
        """Once it has taken in every write that has been acknowledged. None while it starts, or after a failure."""
        return await asyncio.wrap_future(self._owner.submit(self._when_current, work)) if self._run else None

    @contextmanager
    def running(self) -> Iterator[None]:
        (tender := threading.Thread(target=self._tend, name=f"stream {self._name}")).start()
        try:
            yield
        finally:
            self._stopping.set()
            tender.join()
            self._owner.submit(self._replace, None)
            self._owner.shutdown()

    def _tend(self) -> None:
        while not self._stopping.is_set():
            began = time.monotonic()
            try:
                if not (run := self._run) or run.is_outdated():
                    self._start()
                self._save()
            except Exception as error:
                self._report(error)
            rest = max(self._settings.checkpoint_seconds, _REST * (time.monotonic() - began))
            due = time.monotonic() + rest
            while self._run and time.monotonic() < due and not self._stopping.wait(_POLL_SECONDS):
                self._owner.submit(self._when_current, lambda _: None).result()
            self._stopping.wait(0 if self._run else _RETRY_SECONDS)
        with suppress(StorageError):  # The next start has more of the log to take in, and no more.
            self._save()

    def _start(self) -> None:
        """Any present run serves until the new one has caught up."""
        from suggestry.stream.following import Follower  # A worker with no query need not import the engine.
        from suggestry.stream.operators.sql import BadRowError
        from suggestry.stream.plan import load_plan

        plan = load_plan(self._home.path / self._settings.queries[self._name]).without_files()
        with ExitStack() as unless_ready:
            run = unless_ready.enter_context(Follower(self._home, plan, self._event_names, self._name))
            for events in run.arrivals():
                if self._stopping.is_set():
                    return
                run.take(events)
            with suppress(BadRowError):  # Its SQL need only suit the site's own ids.
                run.ask("")  # So that no request waits for the compiler.
            for warning in run.warnings():
                logger.warning("In the query %s, %s", self._name, warning)
            unless_ready.pop_all()
        self._owner.submit(self._replace, run).result()
        logger.info("Running the query %s.", self._name)

    def _save(self) -> None:
        if save := self._owner.submit(self._when_current, lambda run: run.checkpoint()).result():
            save()
            self.problem = None

    def _when_current(self, work: "Callable[[Follower], T]") -> T | None:
        try:
            if self._run:
                self._run.catch_up()
        except Exception as error:  # Some operators may have taken the batch and some not, so the state is of no use.
            self._report(error)
            self._replace(None)
        return work(self._run) if self._run else None

    def _replace(self, run: "Follower | None") -> None:
        old, self._run = self._run, run
        if old:
            old.close()

    def _report(self, error: Exception) -> None:
        # The text of any other error might quote a user's row.
        problem = str(error) if isinstance(error, SuggestryError) else type(error).__name__
        if problem != self.problem:
            logger.error("The query %s failed, and will be tried again: %s", self._name, problem)
        self.problem = problem


@contextmanager
def running_streams(home: Home) -> Iterator[dict[str, Stream]]:
    """The queries that the settings name. A mistake in the settings stops these, but not the release's lists."""
    streams: dict[str, Stream] = {}
    try:
        settings, names = home.section("streams", StreamSettings), home.section("events", EventSettings).names
        streams = {name: Stream(home, name, settings, names) for name in settings.queries}
        with suppress(StorageError):  # The next start will do it.
            drop_others(home.state, streams)
    except SuggestryError as error:
        logger.error("No continuous query is running: %s", error)
    with ExitStack() as stack:
        for stream in streams.values():
            stack.enter_context(stream.running())
        yield streams
