"""The interface of a database backend, for what SQLAlchemy does not make alike."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from sqlalchemy import Connection, Engine

from suggestry.core.errors import StorageError


class Direct(Protocol):
    """A bare connection of one thread's, for the few reads that every request makes. Parameters are `?`."""

    def rows(self, query: str, parameters: Sequence[object]) -> list[Any]:
        """While a database server is away there are none, so that the live release goes on being served."""

    def close(self) -> None: ...


class Database(Protocol):
    engine: Engine
    name: str
    """For messages, so it holds no password."""
    request_seconds: float | None
    """How long a request waits for a transaction. None if the database cannot stall apart from the service."""

    def make_room(self, db: Connection) -> None:
        """Prepare the database, before the first table is made."""

    def begin_reading(self, db: Connection) -> None: ...

    def begin_writing(self, db: Connection) -> None:
        """Wait until no other transaction is writing, and keep them out until this one ends."""

    def direct(self, patience: float) -> Direct:
        """A server that is silent for `patience` seconds counts as away."""

    def lock_out_other_hosts(self) -> AbstractContextManager[object]: ...

    def purge(self) -> None:
        """Leave no trace of deleted rows in the database's files, as far as that is in a client's power."""

    def count_on_from_rows(self, db: Connection) -> None:
        """After rows have been inserted with their ids, make sure that later ones get higher ids."""


def failure(database: Database, cause: object) -> StorageError:
    """The error to raise when the state database fails."""
    first_line = str(cause).partition("\n")[0]  # Further lines may quote a row.
    return StorageError(f"The state database at {database.name} failed: {first_line}")
