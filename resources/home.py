"""The home, as assets, checks and sensors reach it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import dagster as dg

from suggestry.core.errors import SuggestryError
from suggestry.pipeline.build import Build
from suggestry.site.home import Home

_shared = ContextVar[Build | None]("shared_build", default=None)


@contextmanager
def sharing_build(build: Build) -> Iterator[None]:
    """Let the steps that run in this block share one `Build`. On a long log, making one takes seconds."""
    token = _shared.set(build)
    try:
        yield
    finally:
        _shared.reset(token)


class HomeResource(dg.ConfigurableResource):  # type: ignore[type-arg]
    """A Suggestry home: its settings, its lake and its state database."""

    path: str

    @contextmanager
    def open(self) -> Iterator[Home]:
        """The shared build's home, or else one with the current settings. A `SuggestryError` fails the step."""
        try:
            yield build.home if (build := _shared.get()) else Home(self.path)
        except SuggestryError as error:
            raise dg.Failure(str(error)) from error.__cause__

    @contextmanager
    def building(self) -> Iterator[Build]:
        """The shared build, or else a new one, with the build lock held."""
        with self.open() as home, home.lock():
            yield _shared.get() or Build(home)
