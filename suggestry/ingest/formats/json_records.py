"""JSON objects: one to a line, in an array, or one straight after another as Firehose writes them."""

import io
import json
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import IO, Any

import msgspec

from suggestry.ingest.formats.sheets import BrokenLine, Sheet, TextOptions, gather, read_lines
from suggestry.ingest.formats.typed import frame_of_records

JsonRecord = dict[str, Any]
_Fault = tuple[str, str]
"""The reason that some text is not a JSON object, and that text."""

# In a string a quotation mark is escaped, so `{"a` always opens an object, and one that is nested follows `:`, `,`
# or `[`. Cutting here first keeps a damaged record from taking its neighbours with it.
_START_OF_RECORD = re.compile(r'(?<![:,\[\s])\s*(?=\{\s*"[^\s,:\]}])')
_ONE = msgspec.json.Decoder(JsonRecord)
_ONE_OR_MANY = msgspec.json.Decoder(JsonRecord | list[JsonRecord])
_SCANNER = json.JSONDecoder()


def read_json_lines(file: IO[bytes], options: TextOptions) -> Sheet:
    broken: list[BrokenLine] = []

    def records() -> Iterator[tuple[int, JsonRecord]]:
        for number, line in enumerate(read_lines(file, options), 1):
            try:
                if line.strip():
                    yield number, _ONE.decode(line)
            except (msgspec.DecodeError, RecursionError) as error:
                broken.append(BrokenLine(number, f"not one JSON object on one line ({error})", line.rstrip()))

    return gather(records(), frame_of_records, broken)


def read_json(file: IO[bytes], options: TextOptions) -> Sheet:
    broken: list[BrokenLine] = []
    with io.TextIOWrapper(file, encoding=options.encoding) as text:
        content = text.read().split("\n", options.skip_rows or 0)[-1]
    return gather(split_records(content, broken), frame_of_records, broken)


def split_records(text: str, broken: list[BrokenLine]) -> Iterator[tuple[int, JsonRecord]]:
    """Each object, numbered from 1. Text that is not an object takes a number too, and is added to `broken`."""
    for number, found in enumerate(_values(text), 1):
        if isinstance(found, tuple):
            cause, rest = found
            broken.append(BrokenLine(number, f"not a JSON object ({cause})", rest.encode(errors="replace").decode()))
        else:
            yield number, found


def _values(text: str) -> Iterator[JsonRecord | _Fault]:
    starts = [0, *(match.end() for match in _START_OF_RECORD.finditer(text)), len(text)]
    for start, stop in pairwise(starts):
        yield from _leading_values(text[start:stop], by_line=True)


def _leading_values(text: str, *, by_line: bool) -> Iterator[JsonRecord | _Fault]:
    """The objects at the start of the text, and then the rest. A line that was cut short may hide whole ones below."""
    while text := text.strip():
        try:
            _, end = _SCANNER.raw_decode(text)
            found = _ONE_OR_MANY.decode(text[:end])
        except (ValueError, RecursionError, msgspec.DecodeError) as error:
            if not by_line:
                yield str(error), text
                return
            for part in re.split(r"\n(?=\{)", text):
                yield from _leading_values(part, by_line=False)
            return
        yield from found if isinstance(found, list) else [found]
        text = text[end:]
