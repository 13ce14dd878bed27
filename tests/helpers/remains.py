"""Look for a text in everything that a site stores."""

import gzip
import io

import polars as pl
from sqlalchemy import select

from suggestry.eventlog.expired_traces import unpack
from suggestry.storage.schema import expired_traces, metadata

_READERS = {"parquet": pl.read_parquet, "avro": pl.read_avro}


def places_with(site, text):
    """Files are searched as bytes, which takes in a database's free pages, and compressed ones also as rows."""
    home = site.home
    contents = {str(path.relative_to(site.path)): path.read_bytes() for path in site.path.rglob("*") if path.is_file()}
    for key in home.lake.keys():  # noqa: SIM118
        with home.lake.objects.open(key) as file:
            contents[f"lake/{key}"] = file.read()
    with home.state.read() as db:
        contents |= {name: repr(db.execute(select(table)).all()).encode() for name, table in metadata.tables.items()}
        contents["expired_traces"] = repr([*map(unpack, db.scalars(select(expired_traces.c.packed)))]).encode()
    return {name for name, content in contents.items() if text.encode() in _plain(name, content)}


def _plain(name, content):
    suffix = name.rpartition(".")[2]
    if suffix in _READERS and content:
        return _READERS[suffix](io.BytesIO(content)).write_json().encode()
    return gzip.decompress(content) if suffix == "gz" else content
