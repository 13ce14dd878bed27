"""Leave a user's rows in a site, and look for a text in everything that it stores."""

import gzip
import io

import polars as pl
from sqlalchemy import select

from suggestry.storage.eventlog.expired_traces import unpack
from suggestry.storage.schema import bounces, digests, expired_traces, link_revocations, metadata, unsubscribed
from suggestry.storage.state import replace_row

_READERS = {"parquet": pl.read_parquet, "avro": pl.read_avro}


def fill_tables_by_reader(site, user_id):
    with site.home.state.write() as db:
        replace_row(db, digests, user_id=user_id, confirmed=True)
        replace_row(db, unsubscribed, user_id=user_id)
        replace_row(db, bounces, user_id=user_id, address_hash="hash")
        replace_row(db, link_revocations, user_id=user_id, count=1)


def lose_database(site):
    for path in site.path.glob("state.db*"):
        path.unlink()


def places_with(site, *texts):
    """Files are searched as bytes, which takes in a database's free pages, and compressed ones also as rows."""
    home = site.home
    contents = {str(path.relative_to(site.path)): path.read_bytes() for path in site.path.rglob("*") if path.is_file()}
    for key in home.lake.keys():  # noqa: SIM118
        with home.lake.objects.open(key) as file:
            contents[f"lake/{key}"] = file.read()
    with home.state.read() as db:
        contents |= {name: repr(db.execute(select(table)).all()).encode() for name, table in metadata.tables.items()}
        contents["expired_traces"] = repr([*map(unpack, db.scalars(select(expired_traces.c.packed)))]).encode()
    plain = {name: _plain(name, content) for name, content in contents.items()}
    return {name for name, content in plain.items() if any(text.encode() in content for text in texts)}


def _plain(name, content):
    suffix = name.rpartition(".")[2]
    if suffix in _READERS and content:
        return _READERS[suffix](io.BytesIO(content)).write_json().encode()
    return gzip.decompress(content) if suffix == "gz" else content
