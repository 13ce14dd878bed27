"""Exports as content systems, analytics and data warehouses write them."""

import json
from datetime import UTC, datetime
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from crawleruseragents import CRAWLER_USER_AGENTS_DATA

from suggestry.data.filters import filter_events
from suggestry.data.merge import merge_batches
from suggestry.data.opinions import is_liked, opinion_of
from suggestry.data.snapshot import Snapshot
from suggestry.data.tables import EVENTS, ITEMS, TABLES
from suggestry.ingest.current import current_events, current_rows
from suggestry.ingest.files.importing import ImportOptions, parse_file
from suggestry.ingest.posts.updates import checked_update
from suggestry.ingest.rows.crawlers import are_crawlers
from suggestry.models.popular import Popular
from tests.helpers.imports import MOMENT, files_in, zipped
from tests.helpers.service import in_process

CASES = Path(__file__).parent / "cases"
GOOGLEBOT = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"
FIREFOX = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"


def read(name, path, **options):
    parsed = parse_file(CASES / path, TABLES[name], ImportOptions(**options), {})
    assert parsed.bad.rows() == []
    return parsed.rows


def events(site, *columns):
    return sorted(pl.concat(current_events(site.home)).select(columns).rows())


def test_only_a_rate_is_judged_by_its_rating():
    snapshot = Snapshot.of(events=filter_events(read("events", "rating-zero/events.csv"), {}))
    assert Popular(snapshot).recommend().filter(user_id="")["item_id"][0] == "all-like"
    assert [is_liked(opinion_of(kind, 0, 1, 3)) for kind in ("like", "rate")] == [True, False]


@pytest.mark.parametrize("pattern", ["events.parquet", "events.parquet/*/*.parquet"])
def test_a_folder_of_parts_keeps_its_partitions(site, pattern):
    imported = site("import", "events", *(CASES / "spark-folder").glob(pattern), "--json").json
    assert imported["kinds"] == {"view": 2, "dismiss": 2}


def test_a_bad_row_in_an_archive_is_named_by_its_member_and_line(site):
    files = {"a.csv": "user_id,item_id\nu,x\n", "b.csv": "user_id,item_id\nu,y\n,z\n", "__MACOSX/._a.csv": "\0"}
    refusal = site("import", "events", site.file(zipped(files), "log.zip"), status=1).err
    assert "log.zip/b.csv, line 3, column user_id: is empty" in refusal


@pytest.mark.parametrize(
    ("name", "files", "message"),
    [
        ("a.zip", lambda: {"a.csv": bytes(101_000_000)}, "over 200 times its size"),
        ("a.zip", lambda: {"b.zip": zipped({"a.csv": ""})}, "packed again"),
        ("a.zip", dict, "no files in it"),
        ("a.xlsx", lambda: {"a.csv": ""}, "not a whole Excel workbook"),
    ],
)
def test_an_unusable_archive_is_refused(site, name, files, message):
    assert message in site("import", "events", site.file(zipped(files()), name), status=1).err


@pytest.mark.parametrize("name", ["events.csv.zip", "events.xlsx"])
def test_archives_and_workbooks(name):
    assert read("events", f"zip-xlsx/{name}").height == 1


def test_a_workbook_keeps_its_types_and_lines_and_its_sheet_is_chosen(site):
    book = openpyxl.Workbook()
    for row in (["March"], [], ["User ID", "Item ID", "Timestamp"], [7, "007", MOMENT.replace(tzinfo=None)], [8]):
        book.active.append(row)
    book.create_sheet("Notes").append(["Exported by hand"])
    book.save(path := site.folder / "a.xlsx")
    assert "--sheet: 'Sheet', 'Notes'" in site("import", "events", path, status=1).err
    assert "line 5, column Item ID: is empty" in site("import", "events", path, "--sheet", "Sheet", status=1).err
    site("import", "events", path, "--sheet", "Sheet", "--skip-bad-rows")
    assert events(site, "user_id", "item_id", "timestamp") == [("7", "007", MOMENT)]


def test_a_nested_title_is_refused_until_it_is_mapped(site):
    command = "import", "items", CASES / "nested-json/wp-rest.json", "--map", "item_id=id"
    assert "--map title=title.rendered" in site(*command, status=1).err
    assert "no column 'title.raw'" in site(*command, "--map", "title=title.raw", status=1).err
    done = site(*command, "--map", "title=title.rendered", "--map", "text=content.rendered", "--json").json
    assert current_rows(site.home, ITEMS)["title", "text"].rows() == [("Bees & wasps", "Hives")]
    assert done["served_columns"] == ["date_gmt", "link", "status"]


def test_a_path_through_a_list_gives_a_list():
    mapping = {"item_id": "id", "tags": "tags.name", "authors": "authors.name"}
    rows = read("items", "nested-json/ghost.json", mapping=mapping)
    assert rows["tags", "authors"].rows() == [(["Nature"], ["Ann Field"])]


def test_nested_ids_and_cookie_ids():
    mapping = {"item_id": "properties.article_id", "visitor_id": "anonymousId"}
    rows = read("events", "nested-json/segment.jsonl", mapping=mapping)
    assert rows["user_id", "visitor_id", "item_id"].rows() == [("u1", "x1", "a1"), ("u2", "x2", "a2")]
    liked = read("events", "nested-json/segment.jsonl", mapping=mapping, where="properties.article_id = 'a2'")
    assert liked["user_id"].to_list() == ["u2"]

    mapping = {"item_id": "page", "visitor_id": "user_pseudo_id", "timestamp": "event_timestamp"}
    for more, device in (({}, None), ({"device": "device.category"}, "mobile")):
        for sql in (None, "FROM file"):
            rows = read("events", "nested-json/ga4.jsonl", mapping=mapping | more, sql=sql)
            assert rows["user_id", "visitor_id", "device"].rows() == [(*["1234567890.1709546000"] * 2, device)]


def test_a_list_of_ids_gives_an_event_for_each(site):
    site.load("events", pl.DataFrame({"user_id": ["u", "v"], "item_id": [["a", "b"], []], "event_id": ["1", "2"]}))
    assert events(site, "user_id", "item_id") == [("u", "a"), ("u", "b")]
    assert "is a list" in site.load("events", pl.DataFrame({"user_id": [["u"]], "item_id": ["a"]}), status=1).err


def test_sql_splits_ids_that_are_text(site):
    query = "SELECT user_id, timestamp, unnest(string_split(history, ' ')) AS item_id FROM file"
    path = CASES / "list-ids/behaviors.tsv"
    site("import", "events", path, "--columns", "n,user_id,timestamp,history,shown", "--sql", query)
    assert events(site, "user_id", "item_id") == [("U1", "N1"), ("U1", "N2"), ("U2", "N2")]


def test_sql_compares_numbers_and_keeps_ids(site):
    path = site.file("user_id,item_id,rating\n007,2401.10000,10\n8,2401.1,9.5\n9,2401.2,2\n")
    rows = read("events", path, sql="FROM file WHERE rating > 3")
    assert rows["user_id", "item_id"].rows() == [("007", "2401.10000"), ("8", "2401.1")]


@pytest.mark.parametrize(
    "fields",
    [
        [{"id": "a1"}, {"id": 7}],
        [{"id": "a1", "Title": "x", "more": {}}, {"id": "7", "title": "y", "TITLE": {"a": 1}}],
        [{"id": "a1", "in": [1, {"a": 1}]}, {"id": True, "in": []}],
        [{"id": -8845298781299428018}, {"id": 18446744073709551615}],
    ],
)
def test_a_nested_id_is_the_same_through_sql_and_where(site, fields):
    path = site.file("\n".join(json.dumps({"user_id": "u", "properties": each}) for each in fields), "a.jsonl")
    mapped = {"mapping": {"item_id": "properties.id"}}
    ids = read("events", path, **mapped)["item_id"].to_list()
    assert read("events", path, sql="SELECT user_id, properties.id AS item_id FROM file")["item_id"].to_list() == ids
    assert read("events", path, sql="FROM file", **mapped)["item_id"].to_list() == ids
    assert read("events", path, where=f"properties.id <> '{ids[0]}'", **mapped)["item_id"].to_list() == ids[1:]


def test_sql_finds_a_key_in_any_case_and_in_a_field_that_is_not_always_an_object(site):
    fields = [{"Who": "u", "post": {"id": "a1"}}, {"who": "v", "WHO": "w", "post": {"id": 7}}, {"post": []}]
    path = site.file("\n".join(json.dumps({"p": each}) for each in fields), "a.jsonl")
    rows = read("events", path, sql="SELECT p.who AS user_id, p.post.id AS item_id FROM file WHERE p.who NOTNULL")
    assert rows["user_id", "item_id"].rows() == [("u", "a1"), ("v", "7")]


@pytest.mark.parametrize("ids", [["1234567890.0", "7.0"], ["12345678901234567890.0"], ["2", "2.5", "2.0"]])
def test_a_decimal_id_is_the_same_through_sql(site, ids):
    path = site.file("user_id,item_id,rating\n" + "".join(f"u,{each},4.0\n" for each in ids))
    assert read("events", path, sql="FROM file WHERE rating > 3.5").equals(read("events", path))


@pytest.mark.parametrize(
    ("option", "text", "message"),
    [
        ("--sql", "FROM read_csv('{path}')", "disabled"),
        ("--where", "EXISTS (FROM read_csv('{path}'))", "disabled"),
        ("--sql", "COPY file TO '{path}'", "one query"),
        ("--where", "stats = 1", "`file` has: user_id, item_id"),
        ("--where", "item_id = 'y'", "line 3, column user_id: is empty"),
        ("--sql", "FROM file WHERE item_id = 'y'", "after --sql, line 1, column user_id: is empty"),
    ],
)
def test_sql_is_confined_and_its_mistakes_are_named(site, option, text, message):
    path = site.file("user_id,item_id\nu,x\n,y\n")
    assert message in site("import", "events", path, option, text.format(path=path), status=1).err


def test_commas_separate_labels_but_not_names(site):
    rows = read("items", "comma-tags/items.csv")
    assert rows["tags", "categories"].row(0) == (["nature", "cities"], ["Science", "Nature"])
    path = site.file('item_id,authors,tags\n1,"Field, Ann","Arts, crafts"\n2,,R&amp;D|News\n')
    assert read("items", path)["authors", "tags"].rows() == [
        (["Field, Ann"], ["Arts, crafts"]),
        (None, ["R&D", "News"]),
    ]
    assert read("items", path, list_separator=",")["authors"].to_list()[0] == ["Field", "Ann"]


def test_drafts_are_left_out_and_served_columns_are_named(site):
    said = site("import", "items", CASES / "draft-status/items.csv", "--where", "post_status = 'publish'").out
    assert current_rows(site.home, ITEMS)["item_id"].to_list() == ["1", "3"]
    assert "Also served   post_password, post_status" in said
    assert "1 row not meeting the condition" in said


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("<p>One</p><p>t<b>w</b>o<br>three</p><script>x()</script>", "One two three"),
        ("Caf&eacute; &#8217;24", "Café \u201924"),
        ("If x<y and y>z, use vector<int> at ?a&copy=1", "If x<y and y>z, use vector<int> at ?a&copy=1"),
    ],
)
def test_markup_in_a_put_becomes_plain_text(written, plain):
    assert checked_update(ITEMS, "a", {"title": written}, whole=False).columns == {"title": plain}


@pytest.mark.slow
def test_markup_is_neither_searched_nor_compared_and_a_card_has_an_image_but_no_embedding(site):
    for name in ("items", "events"):
        site("import", name, CASES / f"html-text/{name}.csv")
    site.load("items", pl.DataFrame({"item_id": ["html-ent"], "image": ["/a.png"], "embedding": [[0.5, 1.0]]}))
    site.release()
    with in_process(site) as service:

        def found(path, **query):
            return [entry["resource"] for entry in service.get(path, **query)["recommendations"]]

        assert found("items/html-tomato/similar")[0]["id"] == "plain-tomato"
        assert found("search", q="paragraph") == []
        (card,) = found("search", q="café")
    assert (card["id"], card["image"], card["metadata"], "embedding" in card) == ("html-ent", "/a.png", {}, False)


def test_an_embedding_is_a_list_of_finite_numbers(site):
    site.load("items", 'item_id,embedding\na,"[0.5, -1e0]"\nb,[ 1.  2.]\nc,\n')
    assert current_rows(site.home, ITEMS)["embedding"].to_list() == [[0.5, -1], [1, 2], None]
    assert "line 2, column embedding" in site.load("items", 'item_id,embedding\na,"[1, NaN]"\n', status=1).err


def test_the_header_is_the_first_row_with_the_required_columns(site):
    assert read("events", "padded-title/events.csv")["user_id"].to_list() == ["u1", "u2"]
    assert "--map" in site.load("events", "who,what\nu,x\nuser_id,item_id\nv,y\n", status=1).err


def test_a_zero_time_is_no_time():
    assert read("events", "zero-time/events.csv")["timestamp"].is_null().to_list() == [False, True, False]
    assert read("items", "zero-date/items.csv")["published"].to_list() == [datetime(2024, 3, 4, 10, tzinfo=UTC), None]


def test_crawlers_are_counted_and_no_user_agent_is_kept(site):
    rows = [
        {"visitor_id": name, "item_id": "x", "event": "view", "user_agent": agent}
        for name, agent in (("bot", GOOGLEBOT), ("v", FIREFOX))
    ]
    assert site.load("events", pl.DataFrame(rows), "--json").json["filtered_out"] == {"of crawlers": 1}
    with in_process(site) as service:
        receipt = service.client.post("/v1/events", json=[row | {"user_id": "u"} for row in rows] + rows[1:]).json()
    assert (receipt["accepted"], receipt["crawlers"]) == (3, 1)
    assert events(site, "user_id", "visitor_id") == [("u", "v"), ("v", "v"), ("v", "v")]
    assert not any(b"Firefox" in content for content in files_in(site.path).values())


def test_apps_and_phones_are_no_crawlers():
    phone = "Mozilla/5.0 (Linux; Android 15; {}; wv) AppleWebKit/537.36 Chrome/130.0 Mobile Safari/537.36"
    readers = ["okhttp/4.12.0", phone.format("Pixel 8 Build/AP3A.240617.008"), phone.format("Sonic 5 Build/A1")]
    readers.append(f"{readers[1]} MetaIAB Facebook")
    assert not are_crawlers(pl.Series(readers)).any()
    engines = [
        agent for each in CRAWLER_USER_AGENTS_DATA if "search-engine" in each["tags"] for agent in each["instances"]
    ]
    assert are_crawlers(pl.Series([*engines, f"{readers[1]} {GOOGLEBOT}"])).all()


def test_a_batch_from_before_visitors_merges_with_a_later_one():
    rows = read("events", "zero-time/events.csv")
    assert merge_batches(EVENTS, [rows.drop("visitor_id"), rows]).equals(merge_batches(EVENTS, [rows]))
