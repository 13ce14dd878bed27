import tracemalloc
from collections import Counter
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from suggestry.data.snapshot import ANYONE, Snapshot
from suggestry.models.popular import Popular
from suggestry.models.user_cf import UserCF, UserCFSettings
from suggestry.ranking.blend import blend


def reading(**libraries):
    return pl.DataFrame(
        [(user, item) for user, items in libraries.items() for item in items], ["user_id", "item_id"], orient="row"
    )


def items_of(rows, user):
    return "".join(rows.filter(user_id=user)["item_id"])


def plain_user_cf(libraries, user):
    readers = Counter(item for items in libraries.values() for item in items)

    def dot(left, right):
        return sum(np.log1p(len(libraries) / readers[item]) ** 2 for item in left & right)

    scores, mine = Counter(), libraries[user]
    for theirs in libraries.values():
        for item in theirs - mine:
            scores[item] += dot(mine, theirs) / np.sqrt(dot(mine, mine) * dot(theirs, theirs))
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


def test_one_item_read_by_everyone_costs_no_more_than_linear_memory():
    def peak(users):
        ids = [str(user) for user in range(users)]
        events = pl.DataFrame({"user_id": ids * 2, "item_id": ["hit"] * users + ids})
        tracemalloc.start()
        served = UserCF(Snapshot.of(events=events)).recommend(depth=5)["user_id"].n_unique()
        memory = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert served == users
        return memory

    peak(10)
    assert peak(100_000) < 15 * peak(10_000)


def test_a_crowd_that_read_one_story_learns_from_those_who_read_more():
    crowd = {f"visitor{number}": "a" for number in range(500)}
    assert items_of(UserCF(Snapshot.of(events=reading(**crowd, regular="abc"))).recommend(), "visitor7") == "bc"


@pytest.mark.parametrize("model", [UserCF, Popular])
def test_nothing_seen_written_hidden_or_duplicate_is_proposed(model):
    items = pl.DataFrame(
        [
            {"item_id": "w", "author_ids": ["me"]},
            {"item_id": "h", "hidden": True},
            {"item_id": "d", "canonical_id": "a"},
        ]
    )
    snapshot = Snapshot.of(events=reading(me="ab", other="bdwhz"), items=items)
    assert items_of(model(snapshot).recommend(), "me") == "z"


def test_popular_puts_a_newcomers_discipline_first():
    users = pl.DataFrame({"user_id": ["bio", "new", "poet"], "discipline": ["Biology", "Biology", "Poetry"]})
    rows = Popular(Snapshot.of(events=reading(bio="b", u="ac", v="a"), users=users)).recommend()
    assert rows.filter(user_id="new")["item_id", "evidence"].rows() == [("b", "Biology"), ("a", None), ("c", None)]
    assert items_of(rows, "poet") == items_of(rows, ANYONE) == "abc"


def test_popular_prefers_recent_reading():
    times = [datetime(year, 1, 1, tzinfo=UTC) for year in (2001, 2002, 2002, 2024)]
    events = pl.DataFrame({"user_id": list("uuvw"), "item_id": list("abbc"), "timestamp": times})
    assert items_of(Popular(Snapshot.of(events=events)).recommend(), ANYONE) == "cba"


def test_popular_fills_what_user_cf_leaves():
    snapshot = Snapshot.of(events=reading(me="a", near="ab", u="cd", v="c"))
    rows = blend({"popular": Popular(snapshot).recommend(), "user_cf": UserCF(snapshot).recommend()}, ["user_cf"])
    assert rows.filter(user_id="me")["rank", "item_id", "source"].rows() == [
        (1, "b", "user_cf"),
        (2, "c", "popular"),
        (3, "d", "popular"),
    ]
