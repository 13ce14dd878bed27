from collections import Counter
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from suggestry.core.matrices.products import POSTINGS
from suggestry.core.matrices.rows import from_cells
from suggestry.data.snapshot import Snapshot
from suggestry.data.tables import ANYONE
from suggestry.models.base import Pairs
from suggestry.models.content import Content
from suggestry.models.likelihood import Likelihood
from suggestry.models.most_read import MostRead
from suggestry.models.popular import Popular
from suggestry.models.trending import Trending
from suggestry.models.user_cf import UserCF, UserCFSettings


def reading(**libraries):
    return pl.DataFrame(
        [(user, item) for user, items in libraries.items() for item in items], ["user_id", "item_id"], orient="row"
    )


def items_of(rows, user):
    return "".join(rows.filter(user_id=user)["item_id"])


def plain_user_cf(libraries, user):
    readers = Counter(item for items in libraries.values() for item in items)

    def dot(left, right):
        return sum(readers[item] ** -0.5 for item in left & right)

    scores, mine = Counter(), libraries[user]
    for theirs in libraries.values():
        for item in theirs - mine:
            scores[item] += dot(mine, theirs) ** 2 / (dot(mine, mine) * dot(theirs, theirs))
    return +scores


@given(st.dictionaries(st.sampled_from("uvwxyz"), st.sets(st.sampled_from("abcdefgh"), min_size=1), min_size=1))
def test_user_cf_equals_its_formula_and_its_evidence_is_true(libraries):
    model = UserCF(Snapshot.of(events=reading(**libraries)))
    whole, top = model.recommend(), model.recommend(depth=2)
    for user, mine in libraries.items():
        rows = whole.filter(user_id=user)
        assert dict(rows["item_id", "score"].rows()) == pytest.approx(plain_user_cf(libraries, user), rel=1e-5)
        assert rows.equals(rows.sort("score", "item_id", descending=[True, False]))
        assert top.filter(user_id=user).equals(rows.head(2))
        for item, evidence in rows["item_id", "evidence"].rows():
            assert evidence in mine
            assert any({item, evidence} <= theirs for theirs in libraries.values())


def test_user_cf_listens_to_the_nearest_neighbours_alone():
    snapshot = Snapshot.of(events=reading(me="abc", near="abcx", far="ay"))
    assert items_of(UserCF(snapshot).recommend(), "me") == "xy"
    assert items_of(UserCF(snapshot, UserCFSettings(neighbours=1)).recommend(), "me") == "x"


def test_a_crowd_that_read_one_story_learns_from_those_who_read_more():
    crowd = {f"visitor{number}": "a" for number in range(500)}
    assert items_of(UserCF(Snapshot.of(events=reading(**crowd, regular="abc"))).recommend(), "visitor7") == "bc"


def test_popular_puts_a_newcomers_discipline_first():
    users = pl.DataFrame({"user_id": ["bio", "new", "poet"], "discipline": ["Biology", "Biology", "Poetry"]})
    rows = Popular(Snapshot.of(events=reading(bio="b", u="ac", v="a"), users=users)).recommend()
    assert rows.filter(user_id="new")["item_id", "evidence"].rows() == [("b", "Biology"), ("a", None), ("c", None)]
    assert items_of(rows, "poet") == items_of(rows, ANYONE) == "abc"


def test_popular_prefers_recent_reading():
    times = [datetime(year, 1, 1, tzinfo=UTC) for year in (2001, 2002, 2002, 2024)]
    events = pl.DataFrame({"user_id": list("uuvw"), "item_id": list("abbc"), "timestamp": times})
    assert items_of(Popular(Snapshot.of(events=events)).recommend(), ANYONE) == "cba"


def test_popular_favours_a_readers_usual_category():
    items = pl.DataFrame({"item_id": list("abc"), "categories": [["Bees"], ["Bees"], ["Stars"]]})
    rows = Popular(Snapshot.of(events=reading(me="a", u="bc", v="c"), items=items)).recommend().filter(user_id="me")
    assert rows["item_id", "reason", "evidence"].rows() == [("b", "category", "Bees"), ("c", "popular", None)]


def test_trending_is_uplift_and_not_popularity():
    new_readers = {
        "steady": [20] * 16,
        "rising": [1] * 14 + [9, 9],
        "two": [0] * 15 + [2],
        "falling": [40] * 14 + [20, 20],
    }
    rows = [
        (f"{day}-{reader}", item, datetime(2024, 1, 1 + day, 12, tzinfo=UTC))
        for item, days in new_readers.items()
        for day, readers in enumerate(days)
        for reader in range(readers)
    ]
    snapshot = Snapshot.of(events=pl.DataFrame(rows, ["user_id", "item_id", "timestamp"], orient="row"))
    found = Trending(snapshot).recommend().filter(user_id=ANYONE)
    assert found["item_id", "evidence"].rows() == [("rising", "18 new readers in 2 days, up from 2")]
    assert MostRead(snapshot).recommend().filter(user_id=ANYONE)["item_id"][0] in ("steady", "falling")


@pytest.mark.parametrize(
    ("column", "values", "evidence"),
    [
        ("title", ["On bees", "BÉES, again", "Stars"], ("word", "bees")),
        ("text", ["On bees", "More bees", "Stars"], ("word", "bees")),
        ("tags", [["bees"], ["bees"], ["stars"]], ("word", "bees")),
        ("authors", [["Ann Lee"], ["Ann Lee"], ["Ann Roe"]], ("author", "Ann Lee")),
        ("source", ["Hive: a journal", "Hive: a journal", "Sky"], ("source", "Hive: a journal")),
        ("published", [datetime(year, 5, 1, tzinfo=UTC) for year in (1999, 1999, 2020)], ("year", "1999")),
    ],
)
def test_content_reaches_an_unread_item_through_each_column(column, values, evidence):
    items = pl.DataFrame({"item_id": list("abc"), "title": ["one", "two", "three"]} | {column: values})
    rows = Content(Snapshot.of(events=reading(me="a"), items=items)).recommend().filter(user_id="me")
    assert rows["item_id", "reason", "evidence"].rows() == [("b", *evidence)]


def test_content_reaches_items_by_rare_words_and_by_common_ones():
    common = " ".join(f"word{letter}{other}" for letter in "bcdfg" for other in "bcdfgh")
    titles = {"a": f"bees {common}", "b": "bees"} | {f"common {n}": common for n in range(POSTINGS + 1)}
    titles |= {f"other {n}": "stars" for n in range(POSTINGS)}
    items = pl.DataFrame({"item_id": list(titles), "title": list(titles.values())})
    rows = Content(Snapshot.of(events=reading(me="a"), items=items)).recommend().filter(user_id="me")
    assert {each.split()[0] for each in rows["item_id"]} == {"b", "common"}


def test_the_seven_wordpress_features():
    items = pl.DataFrame(
        [
            ("a", "1234", ["x", "y"], ["news"], "en", ["Ann"], "one"),
            ("b", "12345678", ["x"], None, "en", ["Bo"], "one"),
            ("c", "1", ["x", "z"], ["news"], "de", ["Ann"], "one"),
            ("d", None, None, None, "en", None, None),
        ],
        ["item_id", "title", "tags", "categories", "language", "authors", "source"],
        orient="row",
    )
    model = Likelihood(Snapshot.of(events=reading(me="ab", other="a"), items=items))
    found = model.traits(Pairs(np.array([1], np.int32), from_cells([0, 0], [2, 3], (1, 4))))
    assert {name: values.tolist() for name, values in found.items()} == {
        "category_likelihood": [0.5, 0.5],
        "tag_likelihood": [0.5, 0],
        "language_likelihood": [0, 1],
        "author_likelihood": [0.5, 0],
        "blog_likelihood": [1, 0],
        "title_length_error": [5, 2],
        "blog_likes_per_post": [1, 0.75],
    }
    assert items_of(model.recommend(), "me") == "c"


def test_a_quiet_weekend_at_the_end_of_the_log_ages_fridays_reading_but_a_stray_event_does_not():
    def idle_days(*later_days):
        friday = [(f"u{user}", "news", 2) for user in range(50)]
        log = [*friday, ("u0", "old", 1), *(("ada", "old", day) for day in later_days)]
        rows = [(user, item, datetime(2026, 1, day, tzinfo=UTC)) for user, item, day in log]
        snapshot = Snapshot.of(events=pl.DataFrame(rows, ["user_id", "item_id", "timestamp"], orient="row"))
        assert snapshot.now.day == 2
        news = Pairs(np.zeros(1, np.int32), from_cells([0], [0], (1, 2)))
        return round(np.exp(MostRead(snapshot).traits(news)["idle"]).item())

    assert [idle_days(), idle_days(4), idle_days(20)] == [0, 2, 0]
