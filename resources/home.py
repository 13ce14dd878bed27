"""The home, as assets, checks and sensors reach it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import dagster as dg

from suggestry.core.errors import SuggestryError
from suggestry.pipeline.build import Build
from suggestry.site.home import Home

_lent = ContextVar[Build | None]("lent", default=None)


@contextmanager
def lending(build: Build) -> Iterator[None]:
    """Give the steps that run in this block a build, which on a long log takes each of them seconds to make anew."""
    token = _lent.set(build)
    try:
        yield
    finally:
        _lent.reset(token)


class HomeResource(dg.ConfigurableResource):  # type: ignore[type-arg]
    """A Suggestry home: its settings, its lake and its state database."""

    path: str

    @contextmanager
    def open(self) -> Iterator[Home]:
        """The home with its settings as they are now, or those of a lent build. A refusal fails the step."""
        try:
            yield build.home if (build := _lent.get()) else Home(self.path)
        except SuggestryError as error:
            raise dg.Failure(str(error)) from error.__cause__

    @contextmanager
    def building(self) -> Iterator[Build]:
        with self.open() as home, home.lock():
            yield _lent.get() or Build(home)
