"""The interface of a database backend, for what SQLAlchemy leaves different."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from sqlalchemy import Connection, Engine

from suggestry.core.errors import StorageError


class Direct(Protocol):
    """A connection without SQLAlchemy, owned by one thread, for the reads of every request. Parameters are `?`."""

    def rows(self, query: str, parameters: Sequence[object]) -> list[Any]:
        """A query's rows. An unreachable server gives no rows, so that the live release goes on being served."""

    def close(self) -> None: ...


class Database(Protocol):
    engine: Engine
    name: str
    """What messages call the database. It holds no password."""
    request_seconds: float | None
    """How long a request waits for a transaction. None if the database cannot stall apart from the service."""

    def make_room(self, db: Connection) -> None:
        """Prepare the database, before the first table is made."""

    def begin_reading(self, db: Connection) -> None: ...

    def begin_writing(self, db: Connection) -> None:
        """Wait until no other transaction is writing, and keep them out until this one ends."""

    def direct(self, patience: float) -> Direct:
        """A new connection. A server that is silent for `patience` seconds counts as unreachable."""

    def lock_out_other_hosts(self) -> AbstractContextManager[object]: ...

    def purge(self) -> None:
        """Leave no trace of deleted rows in the database's files, as far as that is in a client's power."""

    def count_on_from_rows(self, db: Connection) -> None:
        """After rows have been inserted with their ids, make sure that later ones get higher ids."""


def failure(database: Database, cause: object) -> StorageError:
    """The error to raise when the state database fails."""
    first_line = str(cause).partition("\n")[0]  # Further lines may quote a row.
    return StorageError(f"The state database at {database.name} failed: {first_line}")
