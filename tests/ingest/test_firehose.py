import gzip
import io
import json
import os
import subprocess
import sys
import zipfile
from itertools import count
from unittest.mock import Mock, patch

import boto3
import cramjam
import dagster as dg
import polars as pl
import pytest
from botocore.exceptions import ClientError
from botocore.httpchecksum import Crc32Checksum, StreamingChecksumBody
from botocore.response import StreamingBody
from hypothesis import given
from hypothesis import strategies as st
from urllib3.exceptions import ReadTimeoutError

from definitions import everything
from suggestry.core.errors import SuggestryError
from suggestry.ingest.firehose.importing import Taken, take_deliveries
from suggestry.ingest.firehose.listing import look
from suggestry.ingest.formats.json_records import split_records
from tests.helpers.imports import erase, table
from tests.helpers.s3 import s3_server

_buckets = count()


@pytest.fixture(scope="module")
def s3():
    with s3_server() as variables, patch.dict(os.environ, variables):
        yield boto3.Session().client("s3")


@pytest.fixture
def deliver(site, s3):
    s3.create_bucket(Bucket=(bucket := f"logs-{next(_buckets)}"))

    def put(key, *records, between="", pack=gzip.compress):
        texts = (each if isinstance(each, bytes) else json.dumps(each).encode() for each in records)
        s3.put_object(Bucket=bucket, Key=f"events/{key}", Body=pack(between.encode().join(texts)))

    put.setting = f'[firehose]\nurl = "s3://{bucket}/events/"\n'
    site.configure(put.setting)
    return put


def view(user, timestamp="2024-03-01T09:30:00Z"):
    return {"user_id": user, "item_id": "x", "event": "view", "timestamp": timestamp}


def events(site):
    return table(site, "events").select("user_id", pl.col("timestamp").dt.to_string("%F %R")).rows()


def bad_rows(site):
    return pl.read_ndjson(site.path / "bad-rows" / "*.jsonl")


def test_records_go_to_their_own_days_however_they_are_packed(site, deliver):
    deliver("2024/03/02/00/a.gz", view("a", "2024-03-01T23:59:00Z"), view("b", "2024-03-02T00:01:00Z"))
    deliver("2024/03/02/00/b", view("c", 1709337720), {"userId": "d", "event": "more"}, between="\n")
    deliver("2024/03/02/05/c", view("e", None), pack=bytes)
    assert take_deliveries(site.home) == Taken(objects=3, events=5)
    assert events(site) == [
        ("a", "2024-03-01 23:59"),
        ("b", "2024-03-02 00:01"),
        ("c", "2024-03-02 00:02"),
        ("d", "2024-03-02 00:00"),
        ("e", "2024-03-02 05:00"),
    ]
    assert len(site("imports", "--json").json["imports"]) == 1


def zipped(content):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("records", content)
    return file.getvalue()


def parquet(content):
    pl.read_ndjson(content).with_columns(pl.col("timestamp").str.to_datetime("%+")).write_parquet(file := io.BytesIO())
    return file.getvalue()


def snappy_blocks(content):
    blocks = (bytes(cramjam.snappy.compress_raw(part)) for part in (content[:50], content[50:]))
    return b"".join(len(block).to_bytes(4) + block for block in blocks)


def cloudwatch(content):
    lines = [{"timestamp": 1709285400000, "message": f"INFO\t{line}"} for line in content.decode().splitlines()]
    wrapped = ({"messageType": kind, "logEvents": lines} for kind in ("CONTROL_MESSAGE", "DATA_MESSAGE"))
    return gzip.compress(b"".join(gzip.compress(json.dumps(each).encode()) for each in wrapped))


PACKINGS = {
    "a.zip": zipped,
    "a.parquet": parquet,
    "framed.snappy": lambda content: bytes(cramjam.snappy.compress(content)),
    "java.snappy": lambda content: b"\x82SNAPPY\0" + b"\0\0\0\1" * 2 + snappy_blocks(content),
    "raw.snappy": lambda content: bytes(cramjam.snappy.compress_raw(content)),
    "a.hsnappy": lambda content: len(content).to_bytes(4) + snappy_blocks(content),
    "cloudwatch.gz": cloudwatch,
}


@pytest.mark.parametrize("name", PACKINGS)
def test_each_packing_is_read_whole_or_refused(site, deliver, name):
    records = [view(f"u{number}") for number in range(200)]
    deliver(f"2024/03/01/09/{name}", *records, between="\n", pack=PACKINGS[name])
    deliver(f"2024/03/01/09/cut-{name}", *records, between="\n", pack=lambda content: PACKINGS[name](content)[:-9])
    assert take_deliveries(site.home) == Taken(objects=2, events=200, bad_records=1)
    assert {time for _, time in events(site)} == {"2024-03-01 09:30"}


def test_a_bad_log_message_spoils_no_other_and_one_with_no_time_has_the_logs(site, deliver):
    deliver("2024/03/01/09/a", view("a", None), view("b", "soon"), b"START", view("c"), between="\n", pack=cloudwatch)
    assert take_deliveries(site.home) == Taken(objects=1, events=2, bad_records=2)
    assert events(site) == [("a", "2024-03-01 09:30"), ("c", "2024-03-01 09:30")]


def test_a_key_gives_its_time_in_any_usual_layout(site, deliver):
    keys = {
        "year=2024/month=03/day=01/hour=09/a": "2024-03-01 09:00",
        "site=a/dt=2024-03-02/a": "2024-03-02 00:00",
        "year=2024/month=03/clicks-1-2024-03-03-07-15-00-0a1b": "2024-03-03 07:00",
        "year=2024/month=04/a": "2024-04-01 00:00",
    }
    for key in [*keys, "notes.json"]:
        deliver(key, view(key, None))
    take_deliveries(site.home)
    assert dict(events(site)) == keys


def test_the_settings_give_the_options_of_import(site, deliver):
    deliver("2024/03/01/09/a", *({"who": {"id": user}, "ids": ["x", "y"], "site": user} for user in ("live", "test")))
    site.configure(f"""{deliver.setting}
        where = "site = 'live'"
        sql = "SELECT who, unnest(ids) AS item_id FROM file"
        map = {{user_id = "who.id"}}
    """)
    assert take_deliveries(site.home) == Taken(objects=1, events=2)
    assert table(site, "events").select("user_id", "item_id").rows() == [("live", "x"), ("live", "y")]


def test_a_key_that_no_record_has_is_null_and_mending_a_slip_takes_the_object_again(site, deliver):
    deliver("2024/03/01/09/a", view("a"))
    deliver("2024/03/01/09/b", view("b") | {"is_test": True})
    for where, kept in (("is_tset", 0), ("is_test IS NULL", 1)):
        site.configure(f'{deliver.setting}where = "{where}"')
        assert take_deliveries(site.home) == Taken(objects=2, events=kept)
    assert take_deliveries(site.home) == Taken()


def test_a_look_is_bounded_and_its_sweep_finds_a_late_object(site, deliver, s3, monkeypatch):
    monkeypatch.setattr("suggestry.ingest.firehose.listing.KEYS_A_PAGE", 2)
    monkeypatch.setattr("suggestry.ingest.firehose.listing.PAGES_A_LOOK", 1)
    for name in "abcdf":
        deliver(f"2024/03/01/09/{name}", view(name))
    take_deliveries(site.home)
    deliver("2024/03/01/09/e", view("late"))
    found, after = [], ""
    for _ in range(3):
        new, _, after = look(site.home, s3, after)
        found.append([each.key[-1] for each in new])
    assert found == [[], [], ["e"]]
    deliver("2024/03/01/10/g", view("newest"))
    assert [each.key[-1] for each in look(site.home, s3, "").new] == ["g"]


def test_late_and_rewritten_objects_are_taken_and_repeats_count_once(site, deliver):
    records = view("a"), view("b", None)
    deliver("2024/03/05/10/first", *records)
    take_deliveries(site.home)
    assert take_deliveries(site.home) == Taken()
    deliver("2024/03/05/10/again", *records)
    deliver("2023/01/01/00/late", view("c"))
    deliver("2024/03/05/10/first", *records, view("d"))
    assert take_deliveries(site.home).objects == 3
    assert sorted(user for user, _ in events(site)) == list("abcd")


def test_a_download_that_is_cut_short_stalls_or_is_damaged_is_tried_again(site, deliver, s3):
    deliver("2024/03/01/09/a", view("a"), view("b"), pack=bytes)
    half = json.dumps(view("a")).encode()
    for body in (
        StreamingBody(io.BytesIO(half), 2 * len(half)),
        StreamingBody(Mock(**{"read.side_effect": ReadTimeoutError(None, "/", "Read timed out.")}), len(half)),
        StreamingChecksumBody(io.BytesIO(half), len(half), Crc32Checksum(), "AAAAAA=="),
    ):
        with patch.object(s3, "get_object", return_value={"Body": body}):
            assert take_deliveries(site.home, s3) == Taken(objects_left=1)
    assert take_deliveries(site.home, s3) == Taken(objects=1, events=2)


def test_an_object_that_is_too_large_is_refused_unread(site, deliver, s3):
    deliver("2024/03/01/09/a", view("a"), pack=bytes)
    with (
        patch("suggestry.ingest.firehose.importing.MAX_OBJECT_BYTES", 10),
        patch("suggestry.ingest.firehose.objects.MAX_OBJECT_BYTES", 10),
        patch.object(s3, "get_object") as get_object,
    ):
        assert take_deliveries(site.home, s3) == Taken(objects=1, bad_records=1)
    get_object.assert_not_called()


def test_bad_records_and_objects_are_set_aside_once(site, deliver, webhook):
    site.configure(deliver.setting + webhook.setting)
    cut_short, not_utf8 = b'{"user_id": "cut", "item_id": "x', b'{"user_id": "\xe9", "item_id": "x"}'
    deliver("2024/03/01/09/a", view("a"), cut_short, view("b"), not_utf8, view("c", "soon"), view("d"), b"oops")
    deliver("2024/03/01/09/b", view("lost"), pack=lambda content: gzip.compress(content)[:-9])
    deliver("2024/03/01/09/c", b'{"user_id": "cut",', view("e"), b'{"a": ' + b"[" * 100_000, between="\n")
    deliver("processing-failed/2024/03/01/09/d", view("stray"))
    assert take_deliveries(site.home) == Taken(objects=3, events=4, bad_records=7)
    assert [user for user, _ in events(site)] == list("abde")
    places = [f"{file[-1]}{line}" for file, line in bad_rows(site).select("file", "line").rows()]
    assert places == ["a2", "a4", "a5", "a7", "b0", "c1", "c3"]
    assert take_deliveries(site.home) == Taken()
    (notice,) = webhook.texts
    assert "bad-rows" in notice


def test_records_with_other_keys_are_taken_once_the_map_is_mended(site, deliver):
    deliver("2024/03/01/09/a", {"user_id": "a", "item_id": "x", "eventType": "dismiss"})
    assert take_deliveries(site.home) == Taken(objects=1, bad_records=1)
    assert 'event = "eventType"' in bad_rows(site)["cause"].item()
    site.configure(deliver.setting + 'map = {event = "eventType"}')
    take_deliveries(site.home)
    assert table(site, "events")["event"].to_list() == ["dismiss"]


def test_an_object_that_s3_withholds_waits_and_holds_up_no_other(site, deliver):
    def refuse(params, **_):
        if params["Key"].endswith("a"):
            raise ClientError({"Error": {"Code": "AccessDenied"}}, "GetObject")

    deliver("2024/03/01/09/a", view("a"))
    deliver("2024/03/01/09/b", view("b"))
    client = boto3.Session().client("s3")
    client.meta.events.register("provide-client-params.s3.GetObject", refuse)
    assert take_deliveries(site.home, client) == Taken(objects=1, events=1, objects_left=1)
    assert take_deliveries(site.home) == Taken(objects=1, events=1)


def test_objects_count_as_taken_only_with_their_import(site, deliver):
    deliver("2024/03/01/09/a", view("a"))
    with patch("suggestry.ingest.firehose.importing.advance_cursor", side_effect=OSError), pytest.raises(OSError):  # noqa: PT011
        take_deliveries(site.home)
    assert site("imports", "--json").json["imports"] == []
    assert take_deliveries(site.home).events == 1


def test_a_missing_bucket_is_named(site, s3):
    site.configure('[firehose]\nurl = "s3://misspelt/events/"')
    with pytest.raises(SuggestryError, match=r"s3://misspelt/events/.*NoSuchBucket"):
        take_deliveries(site.home)


def test_erased_users_records_are_left_out(site, deliver):
    erase(site, "gone")
    deliver("2024/03/01/09/a", view("gone"), view("gone", "soon"), b'{"user_id": "gone", "it', view("a"))
    assert take_deliveries(site.home) == Taken(objects=1, events=1, bad_records=1, erased_records=2)
    assert "gone" not in bad_rows(site).write_ndjson()


def test_the_sensor_asks_for_a_run_while_there_is_something_new(site, deliver):
    defs = everything(site.home)

    def requests():
        context = dg.build_sensor_context(resources=defs.resources)
        return defs.resolve_sensor_def("import_firehose").evaluate_tick(context).run_requests

    deliver("2024/03/01/09/a", view("a"))
    assert len(requests()) == len(requests()) == 1
    defs.resolve_job_def("take_firehose").execute_in_process()
    assert events(site) == [("a", "2024-03-01 09:30")]
    assert requests() == []


@pytest.mark.slow
def test_more_than_a_page_of_objects_becomes_one_import(site, deliver):
    for number in range(1_100):
        deliver(f"2024/03/01/{number % 24:02}/{number}", view(f"u{number}"))
    assert take_deliveries(site.home) == Taken(objects=1_100, events=1_100)
    assert table(site, "events").height == 1_100
    assert len(site("imports", "--json").json["imports"]) == 1


@pytest.mark.slow
def test_a_site_with_no_firehose_loads_nothing_of_aws(site):
    script = "import sys, definitions; definitions.defs(); assert not {'boto3', 'dagster_aws'} & sys.modules.keys()"
    assert subprocess.run([sys.executable, "-c", script], env=site.environment).returncode == 0


_texts = st.text('{}[]":,\\ \na', max_size=6)
_values = st.recursive(_texts, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_texts, inner, max_size=2))


@given(
    st.lists(st.dictionaries(_texts, _values, max_size=3), max_size=4),
    st.sampled_from(["", "\n", " ", "\r\n"]),
    st.sampled_from([None, 0, 2]),
)
def test_records_are_split_whatever_their_text_holds(records, between, indent):
    broken = []
    text = between.join(json.dumps(each, indent=indent) for each in records)
    assert (list(split_records(text, broken)), broken) == (list(enumerate(records, 1)), [])
