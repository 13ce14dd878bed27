"""A view of a worker whose lists leave no trace, for an admin's look at a reader's pages."""

from typing import cast

from suggestry.online.traces import Tracer
from suggestry.online.worker import Worker


class _Untraced:
    def __init__(self, worker: Worker) -> None:
        self._worker, self.tracer = worker, Tracer(worker.home.state, keeps=False)

    def __getattr__(self, name: str) -> object:
        return getattr(self._worker, name)


def untraced(worker: Worker) -> Worker:
    return cast(Worker, _Untraced(worker))
