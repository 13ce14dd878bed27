"""The home, as assets, checks and sensors reach it."""

from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg

from suggestry.errors import SuggestryError
from suggestry.home import Home
from suggestry.pipeline.build import Build


class HomeResource(dg.ConfigurableResource):  # type: ignore[type-arg]
    """A Suggestry home: its settings, its lake and its state database."""

    path: str

    @contextmanager
    def open(self) -> Iterator[Home]:
        """The home with its settings as they are now. A refusal fails the step, with its message on show."""
        try:
            yield Home(self.path)
        except SuggestryError as error:
            raise dg.Failure(str(error)) from error.__cause__

    @contextmanager
    def building(self) -> Iterator[Build]:
        with self.open() as home, home.lock():
            yield Build(home)
