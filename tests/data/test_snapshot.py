from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from suggestry.data.snapshot import Snapshot

START = datetime(2024, 1, 1, tzinfo=UTC)


def pairs(snapshot, matrix):
    return {(snapshot.user_ids[int(u)], snapshot.item_ids[int(i)]) for u, i in zip(*matrix.nonzero(), strict=True)}


@pytest.mark.parametrize(
    ("story", "liked", "seen"),
    [
        ("view", True, True),
        ("displayed", False, False),
        ("save remove", False, True),
        ("remove save", True, True),
        ("dismiss view", False, True),
        ("view 2", False, True),
        ("2 4", True, True),
        ("3", True, True),
    ],
)
def test_the_latest_opinion_decides(story, liked, seen):
    rows = [("other", "low", "rate", START, 1.0), ("other", "high", "rate", START, 5.0)]
    for hour, step in enumerate(story.split()):
        kind, rating = ("rate", float(step)) if step.isdigit() else (step, None)
        rows.append(("u", "x", kind, START + timedelta(hours=hour), rating))
    snapshot = Snapshot.of(
        events=pl.DataFrame(rows, ["user_id", "item_id", "event", "timestamp", "rating"], orient="row")
    )
    assert (("u", "x") in pairs(snapshot, snapshot.likes)) is liked
    assert (("u", "x") in pairs(snapshot, snapshot.excluded)) is seen


def test_a_stated_scale_overrides_the_range_of_the_data():
    events = pl.DataFrame({"user_id": "u", "item_id": ["a", "b"], "rating": [4, 5]})
    assert Snapshot.of(events=events).likes.nnz == 1
    assert Snapshot.of(events=events, rating_scale=(1, 5)).likes.nnz == 2


def test_one_stray_rating_does_not_turn_the_others_into_dislikes():
    ratings = [1, 5] * 100 + [50]
    events = pl.DataFrame({"user_id": "u", "item_id": map(str, range(201)), "rating": ratings})
    assert Snapshot.of(events=events).likes.nnz == 101


def test_duplicate_records_count_as_one_work():
    ties = {"a": "b", "b": "c", "c": None, "d": "e", "e": "d", "f": "doi", "g": "doi", "h": "h"}
    snapshot = Snapshot.of(
        items=pl.DataFrame({"item_id": list(ties), "canonical_id": list(ties.values())}),
        events=pl.DataFrame({"user_id": "u", "item_id": ["a", "e", "g"]}),
    )
    assert snapshot.item_ids.filter(snapshot.recommendable).to_list() == ["c", "d", "f", "h"]
    assert pairs(snapshot, snapshot.likes) == {("u", "c"), ("u", "d"), ("u", "f")}


def test_an_event_id_counts_once_across_days():
    events = pl.DataFrame({"user_id": "u", "item_id": "x", "event_id": "1", "timestamp": [START + timedelta(1), START]})
    assert Snapshot.of(events=events).pairs["last"].to_list() == [START]


def test_a_test_event_on_an_old_log_does_not_move_now():
    times = [START + timedelta(minutes=30 * step) for step in range(200)]
    events = pl.DataFrame({"user_id": "u", "item_id": "x", "timestamp": [*times, START + timedelta(days=700)]})
    assert Snapshot.of(events=events).now == times[-1]
    assert Snapshot.of(events=events.drop("timestamp")).now is None
