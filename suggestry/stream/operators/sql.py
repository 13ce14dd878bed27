"""Select, project and join: DuckDB's SQL, for one row at a time."""

from pathlib import Path

import duckdb
import polars as pl
from pydantic import field_validator

from suggestry.core.duck import confined_duckdb
from suggestry.core.errors import SuggestryError
from suggestry.data.tables import TIME
from suggestry.ingest.formats.readers import read_sheet
from suggestry.ingest.formats.sheets import TextOptions
from suggestry.stream.operators.base import Flow, Nearby, Operator, Step, StepContext
from suggestry.stream.operators.endpoints import LARGEST_RATING
from suggestry.stream.rows import NUMBER_IN, visible

_IDS, _NUMBERS = ("user_id", "item_id"), ("rating", "prediction")
_TYPES = dict.fromkeys(_IDS, pl.String()) | dict.fromkeys((*_NUMBERS, "rank"), pl.Float64()) | {"timestamp": TIME}


class BadRowError(SuggestryError):
    """SQL failed on a row. The message has no data and is safe to log, while `detail` may quote the row."""

    def __init__(self, message: str, detail: str) -> None:
        super().__init__(message)
        self.detail = detail


class Sql(Operator):
    """A SELECT that runs on each row alone, so even an aggregate or a `LIMIT` does not depend on the batch size."""

    sql: str
    tables: dict[str, Nearby] = {}  # noqa: RUF012 (pydantic copies defaults)
    """Files to join with. Their cells are text, apart from Parquet's times."""

    @field_validator("tables")
    @classmethod
    def _leave_our_names_free(cls, tables: dict[str, Path]) -> dict[str, Path]:
        if any(name.lower() == "input" or name.startswith("_") for name in tables):
            raise ValueError("a table cannot be called input, or start with _")
        return tables

    def start(self, context: StepContext) -> Step:
        duck = context.closing.enter_context(confined_duckdb(threads=1, memory_limit="2GB"))
        duck.execute("SET lock_configuration = true")
        for name, path in self.tables.items():
            sheet = read_sheet(path, TextOptions(context.encoding))
            if sheet.broken:
                raise SuggestryError(f"{path}, line {sheet.broken[0].line}: {sheet.broken[0].cause}.")
            duck.register(name, sheet.cells.with_columns(pl.col(pl.String).replace("", None)).to_arrow())
        select = ""

        def run(flow: Flow) -> Flow:
            nonlocal select
            rows = flow[self.input]
            try:
                select = select or _checked(duck, self.sql, rows)
                return {context.name: _usable(_for_each_row(duck, select, rows))}
            except (duckdb.Error, pl.exceptions.PolarsError) as error:
                detail = str(error).partition("\n\n")[0]
                if rows.is_empty():
                    raise SuggestryError(f"its SQL has a mistake. {detail}") from None
                problem = f"The SQL of [{context.name}] failed on a row ({type(error).__name__})."
                raise BadRowError(problem, detail) from None

        return run


def _checked(duck: duckdb.DuckDBPyConnection, sql: str, rows: pl.DataFrame) -> str:
    """Validate the SELECT, and return it without semicolons, ready to be a subquery.

    It is checked on its own, because as a subquery it could see internal columns, and duplicates would be renamed.
    """
    if [each.type for each in duck.extract_statements(sql)] != [duckdb.StatementType.SELECT]:
        raise SuggestryError("its SQL must be one SELECT.")
    duck.register("input", rows.select(visible(rows)).to_arrow())
    made = duck.sql(sql)
    names = [name.lower() for name in made.columns]
    for name, kind in zip(names, map(str, made.types), strict=True):
        if names.count(name) > 1:
            raise SuggestryError(
                f"its SQL makes two columns called {name}. To change one, write SELECT * REPLACE (... AS {name})."
            )
        if name == "timestamp" and not kind.startswith(("TIMESTAMP", "DATE")):
            raise SuggestryError(f"its SQL makes a timestamp of type {kind}. Use to_timestamp, or cast to TIMESTAMP.")
    duck.unregister("input")
    text = bytearray(sql.encode())  # DuckDB gives tokens' offsets in bytes.
    for start, _ in duckdb.tokenize(sql):
        if text[start] == ord(";"):
            text[start] = ord(" ")
    return text.decode()


def _for_each_row(duck: duckdb.DuckDBPyConnection, select: str, rows: pl.DataFrame) -> pl.DataFrame:
    duck.register("_batch", rows.select(visible(rows)).with_row_index("_row").to_arrow())
    quoted = ['"{}"'.format(name.replace('"', '""')) for name in visible(rows)]
    one_row = ", ".join(f"_batch.{name} AS {name}" for name in quoted)
    made: pl.DataFrame = duck.sql(
        f"SELECT _batch._row, _made.* FROM _batch, LATERAL (WITH input AS (SELECT {one_row}) "
        f"FROM ({select}\n)) _made ORDER BY ALL"
    ).pl()
    carried = [name for name in rows.columns if name.startswith("_") and not name.startswith(NUMBER_IN)]
    return made.select(visible(made)).hstack(rows.select(carried)[made["_row"]] if carried else [])


def _usable(rows: pl.DataFrame) -> pl.DataFrame:
    """Cast the standard columns back to their types, and drop rows with a null id or an unusable number."""
    typed = rows.cast({name: dtype for name, dtype in _TYPES.items() if name in rows.columns})
    whole = [pl.col(name).is_not_null() for name in _IDS if name in rows.columns]
    whole += [pl.col(name).abs() <= LARGEST_RATING for name in _NUMBERS if name in rows.columns]
    return typed.filter(whole) if whole else typed
