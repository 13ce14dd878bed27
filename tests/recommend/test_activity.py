"""The compiled structures, against plain versions."""

import math
import pickle
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from suggestry.graph.live_graph import Side
from suggestry.recommend.activity.heat import READERS, THREE_HOURS, Heat, Interactions
from suggestry.recommend.activity.pull import NOBODY, Pull
from suggestry.recommend.activity.reads import NO_READ, Reads
from suggestry.recommend.activity.recent import Activity
from suggestry.recommend.activity.windows import WindowCounts

ITEMS, NOW = 12, 1.7e9
EVERY, NO_PULL = np.ones(ITEMS, np.bool_), Pull.empty().with_room_for(ITEMS)
LOGS = st.lists(st.tuples(st.integers(0, 5), st.integers(0, ITEMS - 1)), max_size=60, unique=True)


def acts_of(users, items, times, caused=False):
    return Interactions(users, items, times, items >= 0, items < 0, np.full(len(items), caused))


def columns(log):
    users, items = np.array(log, np.int32).reshape(-1, 2).T.copy()
    return users, items, NOW - 7.0 * np.arange(len(log))[::-1]


@given(LOGS, st.sampled_from([8, 25, 100]), st.integers(0, ITEMS - 1))
def test_what_is_read_next_is_counted_over_the_latest_reads(log, capacity, seed):
    reads, last = Reads(capacity), defaultdict(lambda: NO_READ)
    reads.make_room(ITEMS)
    for number, (user, item) in enumerate(log):
        reads.add(acts_of(*columns([(user, item)])), np.array([last[user]]))
        last[user] = number
    expected, kept = defaultdict(float), log[-capacity:]
    for user in range(1, 6):
        theirs = [item for reader, item in kept if reader == user]
        for steps, item in enumerate(theirs[theirs.index(seed) + 1 :][:8] if seed in theirs else (), 1):
            expected[item] += 1 / steps
    items, scores, _ = reads.read_next(np.array([seed], np.int32), EVERY, NO_PULL, NOW, 0)
    assert {item: score for item, score in zip(items, scores[:, 1], strict=True) if score} == pytest.approx(expected)


@given(LOGS)
def test_heat_is_decayed_readers_and_a_muted_readers_unconfirmed_reads_are_left_out(log):
    activity, (users, items, times) = Activity(ITEMS, 2), columns(log)
    activity.recall(acts_of(users, items, times), np.zeros(len(log), np.uint8))
    now_at = dict(log)
    for muted in range(NOBODY, 6):
        for item, row in enumerate(activity.heat.unaided(np.arange(ITEMS, dtype=np.int32), NOW, (muted, NOBODY))):
            reads = list(zip(users[items == item], times[items == item], strict=True))
            reads = reads[:-1] if reads and reads[-1][0] == muted and now_at[muted] != item else reads
            assert (row[READERS], 2 ** row[THREE_HOURS]) == pytest.approx(
                (len(reads), sum(0.5 ** ((NOW - t) / 10_800) for _, t in reads))
            )


def test_a_read_that_a_list_caused_counts_in_the_charts_and_not_for_the_ranker():
    activity, log = Activity(ITEMS, 2), [(user, item) for user in range(5) for item in (0, 1)]
    users, items, times = columns(log)
    activity.recall(acts_of(users, items, times, caused=items == 1), np.zeros(len(log), np.uint8))
    both = np.arange(2, dtype=np.int32)
    assert activity.heat.of(both, NOW)[:, READERS].tolist() == [5, 5]
    assert activity.heat.unaided(both, NOW)[:, READERS].tolist() == [5, 0]
    assert activity.reads.read_next(both[:1], EVERY, NO_PULL, NOW, NOBODY)[0].tolist() == []


def test_the_hottest_are_exact_under_any_filter():
    chance, heat = np.random.default_rng(0), Heat()
    items = (chance.random(5_000) ** 2 * 1_000).astype(np.int32)
    heat.make_room(1_000)
    acts = acts_of(np.arange(5_000, dtype=np.int32), items, NOW + np.arange(5_000.0))
    heat.add(acts, np.full_like(items, -1), items < 0, live=True)
    rows = heat.of(np.arange(1_000, dtype=np.int32), NOW)
    for share in (1, 0.02):
        eligible = chance.random(1_000) < share
        best = {
            item for column in (1, 3, 5, 6) for item in np.where(eligible, -rows[:, column], math.inf).argsort()[:10]
        }
        assert set(heat.hottest(eligible, 10)[0]) == best


@given(LOGS)
def test_recalling_reads_is_the_same_as_following_them_and_survives_pickling(log):
    recalled, followed, last = Activity(ITEMS, 2), Activity(ITEMS, 2), defaultdict(lambda: NO_READ)
    users, items, times = columns(log)
    recalled.recall(acts_of(users, items, times), np.zeros(len(log), np.uint8))
    for user, item, time in zip(users, items, times, strict=True):
        last[user] = followed.record((user, item, time, True, False, False), 0, last[user], moves=True)
    followed.flush()
    followed = pickle.loads(pickle.dumps(followed))
    seeds = np.arange(3, dtype=np.int32)
    for ours, theirs in zip(
        *(each.reads.of_neighbours(seeds, EVERY, NO_PULL, NOW, 0) for each in (recalled, followed)), strict=True
    ):
        np.testing.assert_array_equal(ours, theirs)
    assert followed.graph.view().edges_of(Side.USER, 1)[0].tolist() == items[users == 1].tolist()


@given(
    st.lists(st.tuples(st.integers(-5, 45), st.integers(0, ITEMS - 1), st.integers(0, 150), st.booleans()), max_size=40)
)
def test_a_window_counts_exactly_the_first_reads_in_it(steps):
    """The clock mostly moves on, and reads arrive late by any amount."""
    reads, now, firsts = Reads(64), NOW, []
    reads.make_room(ITEMS)
    window = WindowCounts(reads, seconds=100)
    for pause, item, delay, is_first in steps:
        now += pause
        row = np.int32(0), np.int32(item), now - delay, is_first, False, False
        reads.add(Interactions._make(np.array([each]) for each in row), np.array([NO_READ]))
        firsts += [(item, now - delay)] * is_first
        expected = [sum(each == item and time > now - 100 for each, time in firsts) for item in range(ITEMS)]
        assert window.counts(ITEMS, now).tolist() == expected
