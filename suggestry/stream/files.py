"""Events and requests from files, read by the rules of an import."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import polars as pl

from suggestry.core.errors import SuggestryError
from suggestry.data.merge import in_order, merge_batches
from suggestry.data.tables import EVENTS, Table
from suggestry.ingest.files.importing import ImportOptions, parse_file
from suggestry.ingest.formats.sheets import TextOptions
from suggestry.stream.operators.endpoints import Events, File, Requests
from suggestry.stream.operators.sql import Sql
from suggestry.stream.plan import Plan
from suggestry.stream.run import ASKED

REQUESTS = Table("requests", ("user_id", "timestamp"), {name: EVENTS.columns[name] for name in ASKED})


@dataclass(frozen=True)
class Files:
    events: Path | None
    requests: Path | None

    @classmethod
    def of(cls, plan: Plan, events: Path | None) -> Self:
        """The plan's input files.

        `events`, if given, replaces the plan's own. Raises if a sink would overwrite any of them.
        """
        own, requests = (source.file if (source := plan.first(kind)) else None for kind in (Events, Requests))
        joined = [path for each in plan.all(Sql).values() for path in each.tables.values()]
        taken = {path.resolve() for path in (events, own, requests, *joined) if path}
        for name, sink in plan.all(File).items():
            if sink.path in taken:
                raise SuggestryError(f"{plan.path}: [{name}] would overwrite {sink.path}, which the query also uses.")
            taken.add(sink.path)
        return cls(events or own, requests)

    def read_events(self, options: ImportOptions, event_names: dict[str, str]) -> list[pl.DataFrame]:
        """The events in order of time. As in an import, one that is repeated counts once."""
        if not self.events:
            return []
        numbered = _in_time_order(self.events, EVENTS, options, event_names).with_columns(place=pl.int_range(pl.len()))
        return [merge_batches(EVENTS, [in_order(EVENTS, numbered)]).sort("place").drop("place")]

    def read_requests(self, options: ImportOptions) -> pl.DataFrame | None:
        """The requests in order of time. Of the options, only the encoding and the date order apply."""
        shared = ImportOptions(text=TextOptions(options.text.encoding), date_order=options.date_order)
        return REQUESTS.complete(_in_time_order(self.requests, REQUESTS, shared, {})) if self.requests else None


def _in_time_order(path: Path, table: Table, options: ImportOptions, names: dict[str, str]) -> pl.DataFrame:
    """A file's rows by time. Those of one time keep the file's order, and those with none come first."""
    parsed = parse_file(path, table, options, names)
    for line, column, cause in parsed.bad["line", "column", "cause"].iter_rows():
        where = f"line {line}" + (f", column {column}" if column else "")
        raise SuggestryError(f"{path}, {where}: {cause}. Bad rows in all: {parsed.bad.height:,}.")
    return parsed.rows.sort("timestamp", maintain_order=True)
