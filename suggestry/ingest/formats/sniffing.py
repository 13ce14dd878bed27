"""Ask DuckDB how delimited text is laid out."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import polars as pl

from suggestry.core.duck import confined_duckdb
from suggestry.ingest.formats.sheets import TextOptions, UnreadableError

_SAMPLE_LINES, _SAMPLE_CHARACTERS = 200, 10_000


@dataclass(frozen=True)
class Dialect:
    separator: str
    backslashes: bool = False
    """Whether a quotation mark inside a value has a backslash before it, and so is not doubled."""
    title_lines: int = 0
    quote: str = '"'


def sniff(lines: pl.Series, options: TextOptions) -> Dialect:
    head = lines.head((options.skip_rows or 0) + _SAMPLE_LINES).str.strip_chars_end("\r\n")
    written = (head.str.strip_chars() != "").arg_true()
    sample = head.gather(written).str.head(_SAMPLE_CHARACTERS)
    if sample.is_empty():
        return Dialect(",")
    given = [options.separator] if options.separator else []
    with TemporaryDirectory() as folder, confined_duckdb(Path(folder)) as duck:
        (path := Path(folder, "sample.csv")).write_text("\n".join(sample) + "\n", encoding="utf-8")

        def ask(*, ignore_errors: bool) -> tuple[Any, ...]:
            query = f"""
                SELECT Delimiter, Quote, Escape = '\\', SkipRows, len(Columns) FROM sniff_csv(
                    ?, all_varchar = true, comment = '', ignore_errors = {ignore_errors}{", delim = ?" * len(given)}
                )"""
            return duck.execute(query, [str(path), *given]).fetchall()[0]

        # The sniffer sees a title only if every row is whole. A bad row makes it fail, find a single column, or
        # take all that comes before for the title.
        with suppress(duckdb.Error):
            separator, quote, backslashes, skipped, width = ask(ignore_errors=False)
            if width > 1 and skipped < sample.len() / 2:
                may_have_title = options.skip_rows is None and not options.columns
                title_lines = written[skipped] if may_have_title else 0
                # Titles may begin and end with apostrophes, but a line begins with one only where they are quotes.
                quote = "'" if quote == sample[-1][0] == "'" else '"'
                return Dialect(options.separator or separator, options.backslashes or backslashes, title_lines, quote)
        try:
            return Dialect(options.separator or ask(ignore_errors=True)[0], options.backslashes)
        except duckdb.Error as error:
            raise UnreadableError("its separator cannot be told. Name it, such as --separator ';'") from error
