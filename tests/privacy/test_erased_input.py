"""Erased users in the files that come in, and in those that lie in the home."""

import gzip
import io
import os
import time
from unittest.mock import patch

import polars as pl
import pytest

from suggestry.core.errors import DamagedError, StorageError
from suggestry.data.tables import FOLLOWS, ITEMS
from suggestry.ingest.files.inbox import empty_inbox
from suggestry.ingest.files.loose_files import scrub_loose_files
from suggestry.ingest.formats.readers import read_sheet
from suggestry.ingest.formats.sheets import TextOptions
from suggestry.storage.eventlog.erased_rows import without_users
from suggestry.storage.eventlog.tombstones import digest_of, tombstones_of
from suggestry.storage.lake import Lake
from tests.helpers.imports import IDS, MOMENT, encode, erase, files_in, table, zipped


def tombstones(user_id):
    return tombstones_of([digest_of(user_id, "key")], ["key"])


def drop(site, name, content, age=60):
    *folders, name = name.split("/")
    path = site.home.folder("inbox", *folders) / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    os.utime(path, (time.time() - age,) * 2)
    return path


def loose_bytes(site):
    return b"".join(content for name in ("inbox", "bad-rows") for content in files_in(site.path / name).values())


def test_other_peoples_rows_stay_in_their_order():
    follows = pl.DataFrame({"user_id": list("cabb"), "followed_id": list("bbac")})
    items = pl.DataFrame({"item_id": list("abc"), "author_ids": [["c", "a", "b"], ["a"], None]})
    assert without_users(FOLLOWS, follows, ["a"]).rows() == [("c", "b"), ("b", "c")]
    assert without_users(ITEMS, items, ["a"]).rows() == [("a", ["c", "b"]), ("b", []), ("c", None)]
    assert without_users(ITEMS, items.select("item_id"), ["a"]).height == 3


def test_an_import_leaves_out_erased_users_and_says_so(site):
    erase(site, "7")
    said = site.load("events", "user_id,item_id,rating\n7,x,1\n7,x,bad\n8,7,2\n").out
    site.load("follows", "user_id,followed_id\n7,8\n8,7\n8,9\n")
    site.load("items", "item_id,author_ids\n7,7|8\n")
    assert "2 rows of erased users" in said
    assert "Imported 0 rows" in site.load("users", "user_id,email\n7,seven@example.org\n").out
    assert table(site, "events").select("user_id", "item_id").rows() == [("8", "7")]
    assert table(site, "follows").select("user_id", "followed_id").rows() == [("8", "9")]
    assert table(site, "items").select("item_id", "author_ids").rows() == [("7", ["8"])]
    assert table(site, "users").is_empty()


@pytest.mark.parametrize("erased_first", [True, False])
def test_bad_rows_hold_nothing_of_an_erased_user(site, erased_first):
    if erased_first:
        erase(site, "ann lee")
    rows = "who,item_id,rating\nann lee,x,bad\nann lee,x\nann leeds,x,bad\nbob,x\nbob,x,1\n"
    site.load("events", rows, "--map", "user_id=who", "--skip-bad-rows")
    site.load("items", "item_id,author_ids,hidden\nx,bob|ann lee,bad\ny,bob,\n", "--skip-bad-rows")
    if not erased_first:
        scrub_loose_files(site.home, tombstones("ann lee"))
    bad = pl.read_ndjson(next((site.path / "bad-rows").glob("*-events-*")))
    assert bad.select("line", pl.col("row").is_null()).rows() == [(3, True), (4, False), (5, False)]
    assert b"ann lee" not in loose_bytes(site).replace(b"ann leeds", b"")


def test_the_inbox_keeps_nothing_of_an_erased_user(site):
    erase(site, "ann")
    drop(site, "events/good.csv", "user_id,item_id\nann,x\ncarl,x\n")
    drop(site, "events/bad.csv", "user_id,item_id\nann,x\nbob,\n")
    drop(site, "events/headerless.csv", "ann,x\ndora,x\n")
    empty_inbox(site.home)
    assert table(site, "events")["user_id"].to_list() == ["carl"]
    assert [name in loose_bytes(site) for name in (b"ann", b"bob", b"carl", b"dora")] == [False, True, True, True]


@pytest.mark.parametrize("gzipped", [False, True])
@pytest.mark.parametrize("suffix", ["csv", "tsv", "json", "jsonl", "parquet", "avro"])
def test_a_waiting_file_loses_one_users_rows_and_still_imports(site, suffix, gzipped):
    drop(site, f"events/a.{suffix}" + ".gz" * gzipped, (gzip.compress if gzipped else bytes)(encode(suffix)))
    scrub_loose_files(site.home, tombstones(IDS[2]))
    empty_inbox(site.home)
    found = table(site, "events").select("user_id", "timestamp", "rating").rows()
    assert found == [(each, MOMENT, 4.5) for each in sorted(IDS[:2])]


def test_scrubbing_goes_by_columns_and_touches_no_other_file(site):
    site.configure('[inbox.map.events]\nuser_id = "who"')
    site.load("items", "item_id,title\n8,Kept\n")
    events = drop(site, "refused/events/a.csv", "who;item_id\n7;8\n8;7\n7\n9\n")
    other = drop(site, "users/a.csv", "User ID;email\r\n77;a@example.org\r\n")
    drop(site, "items/a.jsonl", '{"item_id": 7, "title": "T", "author_ids": [7, 9]}\n{"item_id": 8}')
    scrub_loose_files(site.home, tombstones("7"))
    assert events.read_text() == "who,item_id\n8,7\n9\n"
    assert other.read_bytes() == b"User ID;email\r\n77;a@example.org\r\n"
    empty_inbox(site.home)
    assert table(site, "items").select("title", "author_ids").rows() == [("T", ["9"]), ("Kept", None)]


@pytest.mark.parametrize("erased_first", [True, False])
@pytest.mark.parametrize("suffix", ["parquet", "json"])
def test_a_file_whose_columns_are_unknown_loses_only_the_rows_that_hold_the_id(site, suffix, erased_first):
    rows = pl.DataFrame({"who": ["7", "8", "9"], "with": [[], ["7"], ["77"]], "what": ["x", "y", "Apollo 7"]})
    getattr(rows, f"write_{suffix}")(content := io.BytesIO())
    drop(site, f"events/a.{suffix}", content.getvalue())
    drop(site, "events/b.parquet", encode("parquet")[:-20])
    if erased_first:
        erase(site, "7")
    empty_inbox(site.home)
    if not erased_first:
        scrub_loose_files(site.home, tombstones("7"))
    (kept,) = [path for path in (site.path / "inbox/refused/events").iterdir() if path.suffix != ".txt"]
    assert read_sheet(kept, TextOptions()).cells["who", "what"].rows() == [("9", "Apollo 7")]


def test_an_id_as_pandas_writes_it_is_scrubbed(site):
    path = drop(site, "done/events/a.csv", "user_id,item_id\n7.0,x\n8.0,x\n")
    scrub_loose_files(site.home, tombstones("7"))
    assert path.read_text() == "user_id,item_id\n8.0,x\n"


@pytest.mark.parametrize("failure", [StorageError, DamagedError])
def test_a_good_file_waits_in_the_inbox_while_storage_fails(site, failure):
    drop(site, "events/a.csv", "user_id,item_id\nann,x\n")
    with patch.object(Lake, "put", side_effect=failure), pytest.raises(failure):
        empty_inbox(site.home)
    empty_inbox(site.home)
    assert table(site, "events").height == 1


def test_a_file_that_cannot_be_parsed_loses_the_lines_that_mention_the_user(site):
    path = drop(site, "refused/events/a.log", 'zoë::1\r\nzoëy::2\r\n3,"zoë"\r\n')
    scrub_loose_files(site.home, tombstones("zoë"))
    assert path.read_bytes() == "zoëy::2\r\n".encode()


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_a_refused_file_in_an_unknown_encoding_is_deleted(site, encoding):
    path = drop(site, "refused/events/a.csv", "user_id,item_id\nzoë,1\n".encode(encoding))
    scrub_loose_files(site.home, tombstones("zoë"))
    assert not path.exists()


def test_an_archive_that_names_the_user_is_imported_before_it_is_deleted(site):
    drop(site, "events/a.zip", zipped({"a.csv": "visitor_id,item_id\nann,x\nbob,x\n"}))
    other = drop(site, "done/events/b.zip", zipped({"b.csv": "user_id,item_id\nbob,ann\n"}))
    erase(site, "ann")
    scrub_loose_files(site.home, tombstones("ann"))
    empty_inbox(site.home)
    assert table(site, "events")["user_id"].to_list() == ["bob"]
    assert list(files_in(site.path / "inbox")) == [other]


def test_a_file_that_cannot_be_searched_goes_and_an_upload_is_left_to_finish(site):
    damaged = drop(site, "refused/events/a.parquet", encode("parquet")[:-20])
    uploading = drop(site, "events/a.csv.part", "user_id,item_id\n007,x\nb", age=5)
    abandoned = drop(site, "events/b.csv.part", "user_id,item_id\n007,x\nb", age=86_400)
    scrub_loose_files(site.home, tombstones("007"))
    assert not damaged.exists()
    assert uploading.read_text() == "user_id,item_id\n007,x\nb"
    assert abandoned.read_text() == "user_id,item_id\nb"


@pytest.mark.parametrize(
    ("settings", "name", "content"),
    [
        ('[inbox.events]\nencoding = "cp1252"', "a.csv", "user_id,item_id,note\n7,8,é\n8,7,é\n".encode("cp1252")),
        ('[inbox.events]\ncolumns = ["user_id", "item_id"]', "a.csv", "7,8\n8,7\n"),
        ('[inbox.events]\nsql = "SELECT a AS user_id, b AS item_id FROM file"', "a.csv", "a,b\n7,8\n8,7\n"),
        ('[inbox.map.events]\nuser_id = "u.id"', "a.json", '{"u":{"id":7},"item_id":8}{"u":{"id":8},"item_id":7}'),
    ],
    ids=range(4),
)
def test_a_waiting_file_that_the_settings_describe_keeps_other_peoples_rows(site, settings, name, content):
    site.configure(settings)
    drop(site, f"events/{name}", content)
    erase(site, "7")
    scrub_loose_files(site.home, tombstones("7"))
    empty_inbox(site.home)
    assert table(site, "events").select("user_id", "item_id").rows() == [("8", "7")]
    assert not any(row in loose_bytes(site) for row in (b"7,8", b':7}",', b":7},"))
