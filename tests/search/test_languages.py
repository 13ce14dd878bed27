"""Search and likeness in many languages."""

import tarfile
from pathlib import Path

import polars as pl
import pytest

from suggestry.data.snapshot import Snapshot
from suggestry.models.content import Content
from tests.helpers.service import in_process
from tests.helpers.site import Site

CASES = Path(__file__).parent / "cases"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("languages"))
    for case in ("languages", "similar-filler"):
        for table in ("items", "events"):
            site("import", table, CASES / case / f"{table}.csv")
    site.release()
    with in_process(site) as service:
        yield service


@pytest.mark.parametrize(
    ("query", "having"),
    [
        ("ラーメン", "ja-ramen0 ja-ramen1 ja-ramen2"),
        ("上海", "zh-sea0"),
        ("किताब", "hi-book0"),
        ("दाल", "hi-o3"),
        ("อาหาร", "th-food0 th-food1"),
        ("서울", "ko-o0"),
        ("محمد", "ar-o0"),
        ("Lodz", "pl-o0"),
        ("eleição", "pt-o0"),
        ("eleicoes", "pt-o0"),
        ("Haus", "de-o0"),
        ("strasse", "de-o2"),
        ("Москва", "ru-o0"),
        ("DIYARBAKIR", "tr-o0"),
    ],
)
def test_a_word_finds_just_the_titles_that_have_it(service, query, having):
    assert sorted(service.ids("search", q=query)) == having.split()


def test_chinese_titles_have_neighbours(service):
    assert set(service.ids("items/zh-ai0/similar")[:2]) == {"zh-ai1", "zh-ai2"}


def test_sharing_a_year_makes_no_items_similar(service):
    assert "Similar to" not in str(service.get("items/s1/similar", limit=50))


def test_a_put_item_and_an_interest_are_read_in_the_items_language(service):
    service.set("items", "new", title="Alte Bücher", language="de-AT")
    service.set("users", "reader", interests=["das Buch", "die Versicherungen der Straßen", "die Straßen"])
    assert service.ids("search", q="buch") == ["new"]
    assert set(service.ids("users/reader/recommendations")[:2]) == {"new", "de-o2"}


def test_the_content_model_stems_in_the_sites_language_and_quotes_whole_words():
    items = pl.DataFrame({"item_id": [*"abc"], "title": ["Die Häuser", "Neue Häuser", "Die Katze"], "language": "de"})
    users = pl.DataFrame({"user_id": ["typist"], "interests": [["die Katzen"]]})
    events = pl.DataFrame({"user_id": ["reader"], "item_id": ["a"]})
    found = Content(Snapshot.of(items=items, users=users, events=events)).recommend()
    assert found["user_id", "item_id", "evidence"].rows() == [("reader", "b", "häuser"), ("typist", "c", "die Katzen")]


def test_a_release_of_format_1_is_searched_with_todays_tokenizer(site):
    with tarfile.open(Path(__file__).parents[1] / "stored" / "0003.tar.xz") as archive:
        archive.extractall(site.folder, filter="data")
    with in_process(site) as service:
        item = service.get("popular")["recommendations"][0]["resource"]
        found = service.get("search", q=item["title"])
    assert not found["fallback"]
    assert item in [each["resource"] for each in found["recommendations"]]
