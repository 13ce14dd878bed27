import gzip
import json
from datetime import UTC, datetime, timedelta

import fastavro
import polars as pl
import pytest

from suggestry.core.formats import write_file
from suggestry.data.tables import TABLES
from tests.helpers.imports import IDS, MOMENT, encode, files_in, table

CLEAN = "user_id,item_id,event,timestamp,rating\n" + "".join(f"{each},{each},rate,1709285400,4.5\n" for each in IDS)


def assert_clean(site):
    found = table(site, "events").select("user_id", "item_id", "event", "timestamp", "rating").rows()
    assert found == [(each, each, "rate", MOMENT, 4.5) for each in sorted(IDS)]


@pytest.mark.parametrize("gzipped", [False, True])
@pytest.mark.parametrize("suffix", ["csv", "tsv", "json", "jsonl", "parquet", "avro"])
def test_every_format_gives_the_same_rows(site, suffix, gzipped):
    content = gzip.compress(encode(suffix)) if gzipped else encode(suffix)
    site("import", "events", site.file(content, f"events.{suffix}" + ".gz" * gzipped))
    assert_clean(site)


@pytest.mark.parametrize(
    ("saved", "options"),
    [
        ("\ufeff" + CLEAN, []),
        (CLEAN.replace("\n", "\r\n"), []),
        (CLEAN.replace(",", ";").replace("4.5", "4,5"), []),
        (CLEAN.replace(",", ", "), []),
        ("\n" + CLEAN.replace("\n", "\n,,,,\n\n"), []),
        (CLEAN.replace("user_id", "User ID").replace("item_id", "itemId"), []),
        (CLEAN.replace("user_id", "person"), ["--map", "user_id=person"]),
        ("Reading log, March\n\n" + CLEAN, []),
        ("sep=;\n" + CLEAN.replace(",", ";"), []),
        ("Reading log,,,,\n,,,,\n" + CLEAN, ["--skip-rows", "1"]),
        ("".join('"' + line.replace(",", '"\t"') + '"\n' for line in CLEAN.splitlines()), []),
        (CLEAN.replace("\n", ",NULL,\\N\n").replace("rating,NULL,\\N", "rating,event_id,client"), []),
        (
            CLEAN.partition("\n")[2].replace(",", "::"),
            ["--separator", "::", "--columns", "user_id,item_id,event,timestamp,rating"],
        ),
        (CLEAN.replace("1709285400", "01/03/2024 09:30"), ["--date-order", "dmy"]),
        (CLEAN.replace("1709285400", "3/1/24 9:30 AM"), ["--date-order", "mdy"]),
        ("".join("'" + line.replace(",", "','") + "'\n" for line in CLEAN.splitlines()), []),
        (CLEAN.encode("utf-16"), ["--encoding", "utf-16"]),
    ],
)
def test_a_file_as_people_save_it_equals_the_clean_one(site, saved, options):
    site.load("events", saved, *options)
    assert_clean(site)


def test_times_in_every_spelling(site):
    spellings = [
        "1709285400",
        "1709285400000",
        "1709285400.0",
        "2024-03-01T09:30:00Z",
        "2024-03-01 09:30",
        "2024-03-01 10:30:00.000+01:00",
        "2024-03-01 04:30:00-05",
        "2024-03-01 09:30:00 UTC",
        "20240301T093000Z",
        "20240301093000",
        "1709285400000000",
        "1709285400000000000",
        "2024/3/1 9:30",
        "2024-03-01 10:30:00 +0100",
        "1 March 2024 09:30",
        "01-MAR-24 09:30:00",
        "01/Mar/2024:11:30:00 +0200",
        "Fri, 01 Mar 2024 09:30:00 GMT",
        "Fri Mar 01 2024 10:30:00 GMT+0100 (Central European Time)",
        "March 1st, 2024 at 9:30 am",
        "Feb 29, 2024 11:30 PM -10:00",
    ]
    site.load("events", "user_id,item_id,timestamp\n" + "".join(f'"{each}",x,"{each}"\n' for each in spellings))
    assert table(site, "events")["timestamp"].to_list() == [MOMENT] * len(spellings)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (",x,view,,", "line 6, column who: is empty"),
        ("u,,view,,", "line 6, column item_id: is empty"),
        ("u,x,view,yesterday,", "line 6, column timestamp: 'yesterday' is not a time"),
        ("u,x,view,01-02-03,", "line 6, column timestamp: '01-02-03' is ambiguous"),
        ("u,x,view,2024-02-30,", "line 6, column timestamp: '2024-02-30' is not a time"),
        ("u,x,view,2999-01-01,", "line 6, column timestamp: '2999-01-01' is more than a day in the future"),
        ("u,x,rate,,inf", "line 6, column rating: 'inf' is not a finite number"),
        ("1.2E+18,x,view,,", "line 6, column who: '1.2E+18' is a long number, rounded"),
        ("u,x,view,03/04/2024,", "'03/04/2024' is ambiguous: say which part comes first, with --date-order"),
        ("u,x,view,2024-03-01 09:30 EST,", "is not a time"),
        ('u,x,rate,,"1,234"', "'1,234' is ambiguous, since its comma may mark thousands or decimals"),
        ("1.2E+018,x,view,,", "'1.2E+018' is a long number, rounded"),
        ("NULL,x,view,,", "line 6, column who: 'NULL' is empty"),
        ("who,item_id,event,timestamp,rating", "line 6, column who: 'who' is a column's name"),
        ("u,x,view,2024-03-04 23:30 (PST),", "is not a time"),
        ("u,x,view,,,more", "line 6: 6 values where the header has 5"),
        ("u,x", "line 6: 2 values where the header has 5 (split at ',', which --separator changes)"),
        ('u,"x,view,,', "line 6 has a quotation mark that is not closed"),
    ],
)
def test_a_bad_row_is_named_and_nothing_changes(site, row, message):
    site.load("events", CLEAN)
    good = site.file(CLEAN.replace("user_id", "who").replace("007", "008"))
    bad = site.file(f'who,item_id,event,timestamp,rating\nu,"two\nlines",view,,\n\nu,y,view,,\n{row}\n', "bad.csv")
    before = files_in(site.path)
    refusal = site("import", "events", good, bad, "--map", "user_id=who", status=1).err
    assert "bad.csv" in refusal
    assert message in refusal
    assert files_in(site.path) == before


@pytest.mark.parametrize("dates", [("03/04/2024", "25/04/2024"), ("4/3/24", "4/25/24"), ("3.4.2024", "25.4.2024")])
def test_one_date_that_can_be_read_only_one_way_settles_its_column(site, dates):
    site.load("events", "user_id,item_id,timestamp\n" + "".join(f"u,x,{each}\n" for each in dates))
    assert table(site, "events")["timestamp"].dt.to_string("%F").to_list() == ["2024-04-03", "2024-04-25"]


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        (["45355", "25/03/2024"], "a spreadsheet's day number"),
        (["45355", "0"], "a spreadsheet's day number"),
        (["45355,396"], "a spreadsheet's day number"),
        (["202403040930"], "may be a date in digits"),
        (["25032024", "2024-03-25"], "may be a date in digits"),
        (["202403", "19750304"], "may be a date in digits"),
        (["04032024"], "is not a time"),
        (["1.70954E+12"], "a long number, rounded"),
    ],
)
def test_a_number_that_may_not_be_an_epoch_is_refused(site, times, cause):
    rows = "".join(f'{number},"{each}"\n' for number, each in enumerate(times))
    assert cause in site.load("items", f"item_id,published\n{rows}", status=1).err.splitlines()[1]


def test_an_early_epoch_is_read_among_others(site):
    site.load("items", "item_id,published\na,86400000\nb,1709285400\nc,19750304\nd,1971\n")
    assert table(site, "items")["published"].dt.year().to_list() == [1972, 2024, 1975, 1971]


def test_ids_and_numbers_as_pandas_and_spreadsheets_write_them(site):
    site.load("events", "user_id;item_id;event;rating\n1.0;7.0;rate;0,125\n1.5;;more;\n2;NULL;more;\n")
    found = table(site, "events").select("user_id", "item_id", "rating").rows()
    assert found == [("1.0", "7", 0.125), ("1.5", None, None), ("2", None, None)]


def test_a_header_is_not_taken_for_a_row(site):
    refusal = site.load("events", "userId,movieId\n1,2\n", "--columns", "user_id,item_id", status=1).err
    assert "line 1, column user_id: 'userId' is a column's name" in refusal


def test_commas_in_every_row_do_not_hide_the_separator(site):
    rows = "item_id;authors\n" + "".join(f"{number};{{M}}uller, K., {{L}}\n" for number in range(30))
    assert "split at ',', which --separator changes" in site.load("items", rows, status=1).err
    site("import", "items", site.file(rows.replace(";", "\t"), "items.tsv"))
    assert table(site, "items")["authors"].to_list() == [["{M}uller, K., {L}"]] * 30


def test_backslashes_that_the_sniffer_does_not_reach_have_an_option(site):
    rows = "item_id,title\n" + "".join(f'{number},"t"\n' for number in range(300)) + 'z,"Say \\"hi\\""\n'
    assert "--backslashes" in site.load("items", rows, status=1).err
    site.load("items", rows, "--backslashes")
    assert table(site, "items")["title"][-1] == 'Say "hi"'


def test_an_import_ends_with_a_summary(site):
    rows = "a,x,view,2024-03-01\na,y,VIEW,2024-03-09\nb,x,like,\nb,,more,2024-03-02\nc,x,poke,2024-03-02\n"
    assert site.load("events", "user_id,item_id,event,timestamp\n" + rows).out.splitlines() == [
        "Imported 5 rows of events (import 1).",
        "  Users         3",
        "  Items         2",
        "  Dates         2024-03-01 to 2024-03-09 (UTC), and 1 row with no time",
        "  Kinds         view (2), like (1), more (1)",
        "  Filtered out  1 row with an unknown event name, 1 row about a whole list",
    ]


def test_lists_and_quotation_marks_as_other_programs_write_them(site):
    site.load("items", """item_id,tags\n1,"['a', 'b c']"\n2,"{a,""b c""}"\n""")
    site.load("items", 'item_id,title\n1,"Say \\"hi\\", Bob"\n2,Plain\n')
    site.load("items", "item_id,title\n#3,'Tis so'\n4,'Twas'\n")
    assert table(site, "items").select("title", "tags").rows() == [
        ("'Tis so'", None),
        ('Say "hi", Bob', ["a", "b c"]),
        ("Plain", ["a", "b c"]),
        ("'Twas'", None),
    ]


def test_an_export_starts_no_formula_whichever_separator_a_spreadsheet_splits_at(tmp_path):
    write_file(pl.DataFrame({"id": ["a;=1+1", " +cmd", "a-b", "-1.5"]}), path := tmp_path / "out.tsv.gz")
    assert gzip.decompress(path.read_bytes()).decode().splitlines() == ["id", "a;'=1+1", "' +cmd", "a-b", "-1.5"]


def test_a_gzipped_export_unpacks_under_its_own_name(tmp_path):
    write_file(pl.DataFrame({"id": ["a"]}), path := tmp_path / "lists.csv.gz")
    assert path.read_bytes()[10:].startswith(b"lists.csv\0")


def test_a_refused_first_import_makes_no_home(site):
    site.load("events", "user_id,item_id\n,x\n", status=1)
    assert not site.path.exists()


def test_skipped_rows_are_written_to_a_file(site):
    lines = ['{"user_id": 1, "item_id": 2}', "{oops", '{"user_id": 3, "item_id": 4, "rating": "high"}']
    report = site("import", "events", site.file("\n".join(lines), "log.jsonl"), "--skip-bad-rows", "--json").json
    skipped = pl.read_ndjson(report["bad_rows_file"])
    assert table(site, "events").select("user_id", "item_id").rows() == [("1", "2")]
    assert skipped.select("line", "column").rows() == [(2, None), (3, "rating")]
    assert skipped["row"][0] == "{oops"
    assert json.loads(skipped["row"][1]) == {"user_id": "3", "item_id": "4", "rating": "high"}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "a.csv",
            "person,item_id\n1,2\n",
            "Its columns are: 'person', 'item_id'. Name the right one with --map user_id=person",
        ),
        ("a.csv", "userId,User ID,item_id\n1,2,3\n", "both 'userId' and 'User ID' could be user_id"),
        ("a.csv", "user_id,user_id,item_id\n1,2,3\n", "names 'user_id' twice"),
        ("a.csv", "user_id,item_id,timestamp\n", "no rows"),
        ("a.csv", "who,what\n1,2\n", "--map user_id=COLUMN --map item_id=COLUMN"),
        ("a.csv", "Report,,\n" + CLEAN.replace("user_id", "who"), "Line 2 was read as the header"),
        ("a.dat", "1::2\n3::4\n", "--separator"),
        ("a.csv", CLEAN.encode("utf-16-le"), "--encoding"),
        ("a.csv", "", "It is empty"),
        ("a.csv", "user_id,item_id,timestamp\nu,x,45366.4\n", "a spreadsheet's day number"),
        ("a.csv", "user_id,item_id\né,2\n".encode("cp1252"), "--encoding"),
        ("a.csv", ",".join(map(str, range(1001))), "more than 1,000 columns"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:-12], "ended before"),
        ("a.jsonl", '{"user_id": ' + "[" * 100_000, "line 1"),
        ("a.parquet", CLEAN, "not a whole Parquet file"),
        ("a.avro", CLEAN, "not a whole Avro file"),
        ("a.xls", CLEAN, "must end in one of"),
        ("a.xlsx", CLEAN, "not a whole Excel workbook"),
        ("a.zip", CLEAN, "not a zip file"),
    ],
    ids=range(19),
)
def test_an_unusable_file_is_refused_with_the_cause(site, name, content, message):
    assert message in site("import", "events", site.file(content, name), status=1).err


def test_a_clock_some_hours_ahead_is_accepted_and_so_is_a_future_publication(site):
    soon = datetime.now(UTC) + timedelta(hours=20)
    site.load("events", f"user_id,item_id,timestamp\nu,x,{soon.isoformat()}\n")
    site.load("items", "item_id,published\nx,2999\n")
    assert table(site, "events")["timestamp"].item() == soon
    assert table(site, "items")["published"].item().year == 2999


def test_the_kind_follows_from_the_rating_and_some_events_need_no_item(site):
    site.load("events", "user_id,item_id,rating\na,x,3\nb,x,\n")
    site.load("events", "user_id,item_id,event\nc,,more\n")
    assert table(site, "events")["event"].to_list() == ["rate", "save", "more"]


def test_an_event_imported_again_counts_once(site):
    site.load("events", "user_id,item_id,event_id,rating\na,x,,2\na,x,1,3\na,x,2,3\n")
    site.load("events", "user_id,item_id,event_id,rating\na,x,,5\na,y,1,3\n")
    assert set(table(site, "events").select("item_id", "event_id", "rating").rows()) == {
        ("x", None, 5),
        ("y", "1", 3),
        ("x", "2", 3),
    }


def test_the_same_files_imported_twice_change_nothing(released, library):
    for name, rows in vars(library).items():
        released.load(name, rows)
    report = released.run()
    assert (report["computed"], report["status"]) == ([], "published")


@pytest.mark.slow
def test_a_log_whose_every_kind_is_misspelt_names_the_kinds(site):
    assert "'veiw' (2)" in site.load("events", "user_id,item_id,event\na,x,veiw\nb,x,veiw\nb,y,lik\n").err
    assert "'veiw' (2), 'lik' (1)" in site("run", status=1).err
    site.configure('[events.names]\nveiw = "view"\nLIK = "like"')
    assert site.lists("--candidate", site.run()["candidate"]).select("user_id", "item_id").rows() == [("a", "y")]


def test_lists_are_native_or_split_at_bars(site):
    rows = ['{"item_id": 1, "tags": ["a|b", "c"]}', '{"item_id": 2, "tags": "[draft] a | b|"}']
    site("import", "items", site.file("\n".join(rows), "items.jsonl"))
    site.load("items", pl.DataFrame({"item_id": [3.0], "tags": [["d"]]}))
    assert table(site, "items").select("item_id", "tags").rows() == [
        ("1", ["a|b", "c"]),
        ("2", ["[draft] a", "b"]),
        ("3", ["d"]),
    ]


def test_a_later_file_updates_only_the_columns_that_it_has(site):
    site.load("items", "item_id,title,url,year\nx,Old,https://example.org,1999\n")
    site.load("items", "item_id,title,url\nx,New,\n")
    assert table(site, "items").select("title", "url", "metadata.year").rows() == [("New", None, "1999")]


def test_a_json_update_keeps_what_an_object_does_not_mention(site):
    site.load("items", "item_id,title,url\nx,X,/x\ny,Y,/y\n")
    site("import", "items", site.file('{"item_id": "x", "title": "New"}\n{"item_id": "y", "url": null}', "a.jsonl"))
    assert table(site, "items").select("title", "url").rows() == [("New", "/x"), ("Y", None)]


@pytest.mark.parametrize(
    ("saved", "titles"),
    [
        ('1\t"Unclosed\n2\t"Big data" is dead\n3\tA disc, 12"\n', ['"Unclosed', '"Big data" is dead', 'A disc, 12"']),
        ('1\t"Say ""hi"""\n2\tPlain\n', ['Say "hi"', "Plain"]),
        ('1\t"Two\nlines"\n2\tPlain\n', ["Two\nlines", "Plain"]),
    ],
)
def test_tsv_may_or_may_not_be_quoted(site, saved, titles):
    site(
        "import",
        "items",
        site.file(f"item_id\tTitle (short, plain)\n{saved}", "a.tsv"),
        "--map",
        "title=Title (short, plain)",
    )
    assert table(site, "items")["title"].to_list() == titles


def test_leaving_out_the_kind_is_pointed_out_with_the_way_back(site):
    warning = site.load("events", "user_id,item_id,action\nu,x,displayed\n").err
    assert "each row counts as a save" in warning
    assert "`suggestry undo-import 1`, and then import with --map event=action" in warning


def test_of_two_ratings_at_one_moment_the_lower_counts(site):
    site.load("events", "user_id,item_id,rating\na,x,1\na,x,5\n")
    assert table(site, "events")["rating"].to_list() == [1]


def test_one_id_with_two_sets_of_values_is_refused(site):
    site.load("items", "item_id,title\nx,A\nx,A\n")
    assert (
        "line 4, column item_id: 'x' is on another"
        in site.load("items", "item_id,title\nx,A\ny,B\nx,C\n", status=1).err
    )


def test_only_an_explicit_unhide_clears_a_takedown(site):
    def hidden():
        return table(site, "items").filter("hidden")["item_id"].to_list()

    site.load("items", "item_id,hidden\nx,true\ny,yes\nz,\n")
    site.load("items", "item_id,hidden\nx,\n")
    site.load("items", "item_id,title\nx,A\nz,B\n", "--replace")
    assert hidden() == ["x", "y"]
    site.load("items", "item_id,hidden\nx,false\n")
    assert hidden() == ["y"]


def days(**users_on):
    rows = [f"{user},x,2024-03-0{day[-1]}\n" for day, users in users_on.items() for user in users]
    return "user_id,item_id,timestamp\n" + "".join(rows)


def test_replace_takes_only_its_days_and_can_be_undone(site):
    site.load("events", days(day1="abc", day2="d"))
    report = site("import", "events", site.file(days(day1="e")), site.file(days(day1="f")), "--replace", "--json").json
    assert report["replaced"] == [{"partition": "2024-03-01", "before": 3, "after": 2}]
    assert "".join(table(site, "events")["user_id"]) == "efd"
    site("undo-import", report["id"])
    assert "".join(table(site, "events")["user_id"]) == "abcd"
    assert "undone" in site("imports").out
    site("undo-import", report["id"], "--redo")
    assert "".join(table(site, "events")["user_id"]) == "efd"


def test_replace_needs_force_to_halve_a_day(site):
    site.load("events", days(day1="abcd"))
    assert "2024-03-01: 4 rows before, 2 after" in site.load("events", days(day1="ab"), "--replace", status=1).err
    assert table(site, "events").height == 4
    site.load("events", days(day1="ab"), "--replace", "--force")
    assert table(site, "events").height == 2


def test_filtered_tables_are_avro_that_other_readers_open_and_hold_no_address(released, library):
    for name in TABLES:
        rows = [
            row for path in (released.path / "lake" / f"filtered_{name}").rglob("*.avro") for row in read_avro(path)
        ]
        assert len(rows) == getattr(library, name).height
        assert "email" not in rows[0]


def read_avro(path):
    with path.open("rb") as file:
        return list(fastavro.reader(file))
