"""A DuckDB in memory that can reach nothing but a scratch folder of its own."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import polars as pl
from pyarrow import parquet

from suggestry.core.duck import confined_duckdb
from suggestry.site.home import Home


@dataclass(frozen=True)
class Workspace:
    duck: duckdb.DuckDBPyConnection
    scratch: Path

    def add_view(self, name: str, frames: Iterable[pl.DataFrame]) -> None:
        """Make a view of frames. They go to disk one at a time, so it may be larger than memory."""
        path, tables = self.scratch / f"{name}.parquet", (frame.to_arrow() for frame in frames)
        first = next(tables)
        with parquet.ParquetWriter(path, first.schema) as writer:
            for table in chain([first], filter(len, tables)):
                writer.write_table(table)
        self.duck.read_parquet(str(path), hive_partitioning=False).create_view(name)


@contextmanager
def open_workspace(home: Home) -> Iterator[Workspace]:
    # In the home, which is private, and is on a disk where the system's temporary folder may be in memory.
    with TemporaryDirectory(dir=home.folder("scratch")) as scratch, confined_duckdb(Path(scratch)) as duck:
        yield Workspace(duck, Path(scratch))
