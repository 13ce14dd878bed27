"""A build's progress messages. The listener is a context variable, since it cannot be passed through Dagster."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[str], object]

_listener = ContextVar[Listener]("listener", default=lambda doing: None)


def report(doing: str) -> None:
    _listener.get()(doing)


@contextmanager
def reporting_to(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
