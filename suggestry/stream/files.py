"""Events and requests from files, read by the rules of an import."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

import polars as pl

from suggestry.data.tables import EVENTS, Table
from suggestry.errors import SuggestryError
from suggestry.importing.parsing import parse_sheet
from suggestry.importing.readers import read_sheet
from suggestry.importing.sheets import TextOptions
from suggestry.stream.operators.sinks import File
from suggestry.stream.operators.sources import Events, Requests
from suggestry.stream.operators.sql import Sql
from suggestry.stream.plan import Plan
from suggestry.stream.run import ASKED

REQUESTS = Table("requests", ("user_id", "timestamp"), {name: EVENTS.columns[name] for name in ASKED})


@dataclass(frozen=True)
class Files:
    events: Path | None
    requests: Path | None
    mapping: dict[str, str]
    """The events file's name for each of our columns."""

    @classmethod
    def of(cls, plan: Plan, events: Path | None, mapping: dict[str, str]) -> Self:
        """The plan's own, unless `events` is given. Raises if a sink would overwrite any."""
        own, requests = (source.file if (source := plan.first(kind)) else None for kind in (Events, Requests))
        _refuse_to_overwrite(plan, [events, own, requests])
        return cls(events or own, requests, mapping)

    def read_events(self, text: TextOptions, event_names: dict[str, str]) -> list[pl.DataFrame]:
        return [_in_time_order(self.events, EVENTS, self.mapping, text, event_names)] if self.events else []

    def read_requests(self, text: TextOptions) -> pl.DataFrame | None:
        if not self.requests:
            return None
        return REQUESTS.complete(_in_time_order(self.requests, REQUESTS, {}, TextOptions(text.encoding), {}))


def _in_time_order(
    path: Path, table: Table, mapping: dict[str, str], text: TextOptions, event_names: dict[str, str]
) -> pl.DataFrame:
    """Rows of one time keep the file's order, and those with none come first."""
    sheet = read_sheet(path, text)
    try:
        parsed = parse_sheet(sheet, table, mapping=mapping, event_names=event_names, now=datetime.now(UTC))
    except SuggestryError as error:
        raise SuggestryError(f"{path}: {error}") from error
    for line, column, cause, _ in parsed.bad.iter_rows():
        where = f"line {line}" + (f", column {column}" if column else "")
        raise SuggestryError(f"{path}, {where}: {cause}. Bad rows in all: {parsed.bad.height:,}.")
    return parsed.rows.sort("timestamp", maintain_order=True)


def _refuse_to_overwrite(plan: Plan, inputs: Iterable[Path | None]) -> None:
    joined = [path for each in plan.all(Sql).values() for path in each.tables.values()]
    taken = {path.resolve() for path in (*inputs, *joined) if path}
    for name, sink in plan.all(File).items():
        if sink.path in taken:
            raise SuggestryError(f"{plan.path}: [{name}] would overwrite {sink.path}, which the query also uses.")
        taken.add(sink.path)
