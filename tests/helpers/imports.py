"""Files to import, and what an import leaves in a home."""

import io
from datetime import UTC, datetime
from zipfile import ZIP_DEFLATED, ZipFile

import fastavro
import polars as pl

from suggestry.pipeline.build import Build
from suggestry.storage.eventlog.tombstones import digest_of, load_keys
from suggestry.storage.schema import erasures

MOMENT = datetime(2024, 3, 1, 9, 30, tzinfo=UTC)


IDS = ["007", "-8845298781299428018", "10.1000/a b#1"]


def table(site, name):
    """A raw table, as a build makes it."""
    build = Build(site.home)
    nodes = [node for node in build.tasks if node.asset == f"raw_{name}"]
    return pl.concat([build.home.lake.read(build.compute(node).main) for node in nodes])


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and "state.db-" not in path.name}


def encode(suffix):
    rows = [{"user_id": each, "item_id": each, "event": "rate", "timestamp": MOMENT, "rating": 4.5} for each in IDS]
    file = io.BytesIO()
    if suffix == "avro":
        types = ["string", "string", "string", {"type": "long", "logicalType": "timestamp-millis"}, "double"]
        fields = [{"name": name, "type": kind} for name, kind in zip(rows[0], types, strict=True)]
        fastavro.writer(file, {"type": "record", "name": "Event", "fields": fields}, rows, codec="deflate")
    elif suffix == "tsv":
        pl.DataFrame(rows).write_csv(file, separator="\t")
    else:
        getattr(pl.DataFrame(rows), f"write_{suffix.replace('jsonl', 'ndjson')}")(file)
    return file.getvalue()


def zipped(files):
    with ZipFile(content := io.BytesIO(), "w", ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def erase(site, user_id):
    with site.home.state.write() as db:
        db.execute(erasures.insert(), {"mark": digest_of(user_id, load_keys(db)[0])})
