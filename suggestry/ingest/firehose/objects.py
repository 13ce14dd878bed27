"""The records in one of Firehose's objects, however it was compressed, converted or wrapped."""

import gzip
import io
import struct
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import partial
from typing import IO, NamedTuple

import cramjam
import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from suggestry.ingest.formats.json_records import JsonRecord, split_records
from suggestry.ingest.formats.sheets import BrokenLine, UnreadableError
from suggestry.ingest.formats.typed import as_text

MAX_OBJECT_BYTES = 512 * 2**20
"""The limit on an object once it is decompressed. Firehose's largest buffer is a quarter of this."""
_MAX_LAYERS = 3
"""CloudWatch Logs gzips what it sends, and Firehose may compress that again."""
_SNAPPY_FRAMED, _SNAPPY_JAVA = b"\xff\x06\x00\x00sNaPpY", b"\x82SNAPPY\x00"
_DAMAGE = (
    *(OSError, EOFError, RuntimeError, zlib.error, struct.error),
    *(zipfile.BadZipFile, cramjam.DecompressionError, pa.ArrowException),
)


class Record(NamedTuple):
    number: int
    """Its place in the object, from 1. Each message that is unwrapped takes a place."""
    fields: JsonRecord
    logged: datetime | None = None
    """When CloudWatch Logs received it."""


def read_records(key: str, size: int, content: bytes, faults: list[BrokenLine]) -> Iterator[Record]:
    """An object's records. Bad ones are added to `faults`, where number 0 means that the whole object is bad."""
    try:
        _limit(size)
        content = _unpacked(key, content)
        if content.startswith(b"PAR1"):
            yield from (Record(*each) for each in enumerate(_parquet_rows(content), 1))
            return
    except UnreadableError as error:
        faults.append(BrokenLine(0, str(error), ""))
    except _DAMAGE as error:
        faults.append(BrokenLine(0, f"it is damaged or cut short ({error})", ""))
    else:
        # Bytes that are not UTF-8 spoil only their own record.
        yield from _unwrapped(split_records(content.decode("utf-8-sig", "surrogateescape"), faults), faults)


def _unpacked(key: str, content: bytes) -> bytes:
    """Decompress by magic bytes, since a key may have no suffix. Hadoop's Snappy has none, so it goes by the key."""
    for layer in range(_MAX_LAYERS):
        if content.startswith(b"\x1f\x8b"):
            content = _joined(_chunks(gzip.GzipFile(fileobj=io.BytesIO(content))))
        elif content.startswith(b"PK\x03\x04"):
            archive = zipfile.ZipFile(io.BytesIO(content))
            content = _joined(chunk for member in archive.infolist() for chunk in _chunks(archive.open(member)))
        elif content.startswith(_SNAPPY_FRAMED):
            content = _joined(_snappy_frames(content))
        elif content.startswith(_SNAPPY_JAVA):
            content = _joined(_snappy_blocks(io.BytesIO(content[16:]), hadoop=False))
        elif not layer and key.endswith("snappy") and not content.startswith(b"PAR1"):
            is_hadoop = key.endswith(".hsnappy") or content.startswith(b"\0")
            content = _joined(_snappy_blocks(io.BytesIO(content), hadoop=True)) if is_hadoop else _unsnappy(content)
    return content


def _chunks(file: IO[bytes] | gzip.GzipFile) -> Iterator[bytes]:
    return iter(partial(file.read, 2**20), b"")


def _joined(chunks: Iterable[bytes]) -> bytes:
    whole = io.BytesIO()
    for chunk in chunks:
        whole.write(chunk)
        _limit(whole.tell())
    return whole.getvalue()


def _snappy_frames(content: bytes) -> Iterator[bytes]:
    """A frame at a time, so that the limit is met before memory runs out."""
    file = io.BytesIO(content)
    while header := file.read(4):
        frame = header + file.read(int.from_bytes(header[1:], "little"))
        yield bytes(cramjam.snappy.decompress(_SNAPPY_FRAMED + frame))


def _snappy_blocks(file: IO[bytes], *, hadoop: bool) -> Iterator[bytes]:
    """Each block follows its length. Hadoop puts before each run of blocks the length that they unpack to."""
    owed = 0
    while header := file.read(4):
        (length,) = struct.unpack(">I", header)
        if hadoop and not owed:
            owed = length
            continue
        yield (block := _unsnappy(file.read(length)))
        owed -= len(block)
    if hadoop and owed:
        raise EOFError("a block is missing")


def _unsnappy(block: bytes) -> bytes:
    _limit(cramjam.snappy.decompress_raw_len(block))
    return bytes(cramjam.snappy.decompress_raw(block))


def _parquet_rows(content: bytes) -> list[JsonRecord]:
    batches, size = [], 0
    for batch in pq.ParquetFile(io.BytesIO(content)).iter_batches(1_000):
        _limit(size := size + batch.nbytes)
        batches.append(batch)
    return [row for batch in batches for row in batch.to_pylist(maps_as_pydicts="lossy")]


def _limit(size: int) -> None:
    if size > MAX_OBJECT_BYTES:
        raise UnreadableError(f"it holds more than {MAX_OBJECT_BYTES // 2**20} MB")


def _unwrapped(records: Iterable[tuple[int, JsonRecord]], faults: list[BrokenLine]) -> Iterator[Record]:
    """Each record itself or, if CloudWatch Logs has wrapped it, the object in each of its messages."""
    messages = 0
    for number, fields in records:
        if "messageType" not in fields or not isinstance(events := fields.get("logEvents"), list):
            yield Record(number + messages, fields)
        elif fields["messageType"] == "DATA_MESSAGE":
            for event in events:
                try:
                    yield _logged(number + messages, event)
                except (ValueError, OverflowError, OSError, RecursionError, msgspec.DecodeError):
                    faults.append(BrokenLine(number + messages, "a log message holds no JSON object", as_text(event)))
                messages += 1


class _LogEvent(msgspec.Struct):
    message: str
    timestamp: int


def _logged(number: int, event: object) -> Record:
    logged = msgspec.convert(event, _LogEvent)
    text = logged.message[logged.message.index("{") :]  # Lambda puts a time, an id and a level before it.
    fields = msgspec.json.decode(text, type=JsonRecord)
    return Record(number, fields, datetime.fromtimestamp(logged.timestamp / 1000, UTC))
