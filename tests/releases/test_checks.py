from datetime import UTC, date, datetime, timedelta
from itertools import accumulate

import polars as pl
import pytest

from suggestry.data.snapshot import Snapshot
from suggestry.ingest.ledger import EventFiles
from suggestry.models.popular import Popular
from suggestry.models.user_cf import UserCF
from suggestry.releases.validation.checks import CHECKS
from suggestry.releases.validation.measures import Candidate, ListStatistics
from suggestry.site.settings.releases import Thresholds


def lists_of(snapshot, rows, **known):
    numbered = rows.select(snapshot.user_numbers(rows["user_id"]), snapshot.item_numbers(rows["item_id"]), "score")
    shards = numbered.with_columns(shard=pl.col("user") // 25).partition_by("shard")
    lists = ListStatistics(shards, snapshot, snapshot.available, Candidate(snapshot, **known))
    lists.given = rows
    return lists


def rows_of(lists):
    return lists.given


def findings(lists, live=None):
    before = {name: check.judge(live, {}, Thresholds()).measures if live else {} for name, check in CHECKS.items()}
    return {name: check.judge(lists, before[name], Thresholds()) for name, check in CHECKS.items()}


def failures(lists, live=None):
    return {name for name, found in findings(lists, live).items() if not (found.passed or found.warns)}


def warnings(lists, live=None):
    return {name for name, found in findings(lists, live).items() if found.warns}


@pytest.fixture(scope="module")
def sound(library):
    snapshot = Snapshot.of(events=library.events, items=library.items)
    return lists_of(snapshot, UserCF(snapshot).recommend().select("user_id", "item_id", "score"))


def test_sound_lists_pass_alone_and_against_themselves(sound):
    assert failures(sound) == failures(sound, sound) == set()


def test_each_integrity_check_finds_a_single_fault(sound, library):
    first = rows_of(sound).head(1)
    read = library.events.filter(user_id=first["user_id"].item(), event="view")["item_id"][0]
    hidden = library.items.filter("hidden")["item_id"][0]
    faults = {
        "nothing_already_read": pl.concat([rows_of(sound), first.with_columns(item_id=pl.lit(read))]),
        "nothing_repeated": pl.concat([rows_of(sound), first]),
        "nothing_hidden": pl.concat([rows_of(sound), first.with_columns(item_id=pl.lit(hidden))]),
        "nothing_unknown": pl.concat([rows_of(sound), first.with_columns(item_id=pl.lit("no such item"))]),
        "finite_scores": pl.concat([rows_of(sound)[1:], first.with_columns(score=pl.lit(float("nan"), pl.Float32))]),
    }
    for check, rows in faults.items():
        assert failures(lists_of(sound.snapshot, rows)) == {check}
        assert not CHECKS[check].waivable


def test_short_lists_fail_the_floor_or_the_comparison(sound):
    def cut_to(length):
        return lists_of(sound.snapshot, rows_of(sound).group_by("user_id").head(length))

    assert failures(cut_to(9)) == {"enough_recommendations"}
    assert failures(cut_to(20)) == set()
    assert failures(cut_to(20), sound) == {"enough_recommendations"}


def test_a_single_models_change_warns_and_its_floor_blocks(sound):
    def model_cut_to(length):
        lists = lists_of(sound.snapshot, rows_of(sound).group_by("user_id").head(length))
        lists.candidate = None
        return lists

    assert (failures(model_cut_to(20), sound), warnings(model_cut_to(20), sound)) == (set(), {"enough_recommendations"})
    assert failures(model_cut_to(4), sound) == {"enough_recommendations"}


def test_too_few_users_fail(sound):
    half = rows_of(sound).filter(pl.col("user_id").rank("dense") % 2 == 0)
    assert failures(lists_of(sound.snapshot, half)) == {"enough_users"}
    assert "enough_users" in failures(lists_of(sound.snapshot, half.clear()))


@pytest.mark.parametrize(("readers", "outcome"), [(30, failures), (5, warnings)])
def test_nine_of_ten_alike_fail_only_where_enough_readers_had_personal_lists(readers, outcome):
    users = [str(user) for user in range(readers)]
    snapshot = Snapshot.of(
        events=pl.DataFrame({"user_id": users, "item_id": "read"}),
        items=pl.DataFrame({"item_id": [f"{user}-{place}" for user in users for place in range(10)]}),
    )

    def sharing(shared):
        rows = [(user, f"{0 if place < shared else user}-{place}", 1.0) for user in users for place in range(10)]
        return lists_of(snapshot, pl.DataFrame(rows, ["user_id", "item_id", "score"], orient="row"))

    assert sharing(9).sameness() == pytest.approx(0.9)
    assert outcome(sharing(9), sharing(0)) == {"sameness", "coverage"}
    assert failures(sharing(9)) == failures(sharing(9), sharing(9)) == set()


@pytest.mark.parametrize(
    ("days", "known", "was_blended", "outcome"),
    [
        pytest.param(6, {}, False, warnings, id="a new site"),
        pytest.param(
            6, {"files": EventFiles(1, {date(2024, 1, 1): datetime.now(UTC)})}, True, failures, id="a log from files"
        ),
        pytest.param(30, {}, True, warnings, id="its first ranker"),
        pytest.param(30, {}, False, failures, id="a settled site"),
    ],
)
def test_lists_may_grow_alike_while_a_site_with_no_log_first_learns(days, known, was_blended, outcome):
    users = [str(user) for user in range(30)]
    times = [datetime(2024, 1, 1 + user % days, tzinfo=UTC) for user in range(30)]
    snapshot = Snapshot.of(
        events=pl.DataFrame({"user_id": users, "item_id": "read", "timestamp": times}),
        items=pl.DataFrame({"item_id": users}),
    )
    personal = pl.DataFrame({"user_id": users, "item_id": users, "score": 1.0})
    live = lists_of(snapshot, personal, is_blended=was_blended)
    assert outcome(lists_of(snapshot, personal.with_columns(item_id=pl.lit("0")), **known), live) == {
        "sameness",
        "coverage",
    }


MONDAY = datetime(2024, 1, 1, tzinfo=UTC)


def reading_at(times, **known):
    snapshot = Snapshot.of(events=pl.DataFrame({"user_id": "u", "item_id": "x", "timestamp": times}))
    return lists_of(snapshot, Popular(snapshot).recommend(), **known)


def volume(*events_per_day):
    """Lists over a log that starts on a Monday."""
    return reading_at([MONDAY + timedelta(day, n) for day, events in enumerate(events_per_day) for n in range(events)])


def nightly(*files, zone, delay):
    """Lists over a file for each local day, imported `delay` hours after its last event or else years later.

    A file is a number of events that are spread over its day, or a slice of a day of 500.
    """
    times, imported = [], {}
    for day, file in enumerate(files):
        events, kept = (500, file) if isinstance(file, slice) else (file, slice(None))
        spread = [MONDAY + timedelta(day + n / events, hours=-zone) for n in range(events)]
        times += spread[kept]
        at = spread[-1] + timedelta(hours=delay) if delay else datetime.now(UTC)
        imported |= {time.date(): at for time in spread[kept]}
    return reading_at(times, files=EventFiles(len(files), imported))


def passes_in_turn(*builds):
    """Whether each build's volume passes, given that the one before it went live."""
    measures, passed = {}, []
    for lists in builds:
        found = CHECKS["input_volume"].judge(lists, measures, Thresholds())
        measures, passed = found.measures, [*passed, found.passed]
    return passed[1:]


WEEK = (500, 500, 500, 500, 500, 60, 60)


@pytest.mark.parametrize(
    ("live", "now", "blocked"),
    [
        pytest.param(WEEK + WEEK[:5], WEEK + WEEK + WEEK[:1], False, id="a quiet weekend"),
        pytest.param(WEEK * 2, (*WEEK * 2, 500, 70), False, id="a day that has just begun"),
        pytest.param(WEEK * 2, (*WEEK * 2, 100, 500), True, id="a day that is cut short"),
        pytest.param(WEEK * 2, (*WEEK * 2, 0, 500), True, id="a missing day"),
        pytest.param(WEEK * 2, (*WEEK * 2, *[0] * 7, *WEEK * 2), True, id="an outage that is over"),
        pytest.param(WEEK * 2, (*WEEK * 2, 3, 3, 3), True, id="tracking that has broken"),
        pytest.param((*WEEK * 2, 70), (*WEEK * 2, 70, *[0] * 99, 1), False, id="a test event on an old log"),
        pytest.param(WEEK[:4], (*WEEK, 500), False, id="a new site's first weekend"),
        pytest.param((3000, *WEEK[1:]), (3000, *WEEK[1:], *WEEK * 2), False, id="the weeks after a launch"),
        pytest.param(WEEK[:5], (500, 500, 0, 500, 500), True, id="a day that a new site loses"),
        pytest.param((5,) * 14, (*(5,) * 14, 1, 5), False, id="a tiny site"),
        pytest.param(WEEK * 2, (*WEEK, 500, 0, *WEEK[2:]), True, id="an old day that is lost"),
        pytest.param(WEEK * 4, WEEK * 3, True, id="the newest week is lost"),
        pytest.param((*WEEK * 2, 500), (*WEEK * 2, 3), True, id="the newest day is lost"),
        pytest.param((*WEEK, 500, 1400, *WEEK[2:]), WEEK * 2, False, id="an old day that is cleaned"),
        pytest.param(WEEK * 2, WEEK, True, id="half of the history gone"),
    ],
)
def test_input_volume(live, now, blocked):
    assert failures(volume(*now), volume(*live)) == ({"input_volume"} if blocked else set())


CUT_OFF = slice(83)


@pytest.mark.parametrize(("zone", "delay"), [(0, None), (-8, None), (9, 2)])
@pytest.mark.parametrize(
    ("live", "nights", "passed"),
    [
        pytest.param(WEEK * 2, [[450], [500], []], [True] * 3, id="whole files and then only new settings"),
        pytest.param(WEEK + WEEK[:5], [[60], [60], [500]], [True] * 3, id="a weekend"),
        pytest.param(WEEK * 2, [[500, 500, 500]], [True], id="three whole files"),
        pytest.param((30,), [[100], [300], [900]], [True] * 3, id="a new site that grows"),
        pytest.param(WEEK * 2, [[slice(1)]], [True], id="a test event"),
        pytest.param(WEEK * 2, [[83], [], [83]], [False, True, False], id="thinned and again after a waiver"),
        pytest.param(WEEK * 2, [[CUT_OFF], [], [CUT_OFF]], [False, True, False], id="cut off and again after a waiver"),
        pytest.param(WEEK * 2, [[83], [500]], [False, True], id="a thinned file is waived once"),
        pytest.param(WEEK * 2, [[CUT_OFF], [500]], [False, True], id="a cut-off file is waived once"),
        pytest.param(WEEK * 2, [[500, CUT_OFF]], [False], id="the second of two files"),
        pytest.param(WEEK[:3], [[CUT_OFF]], [False], id="in a log's first week"),
    ],
)
def test_a_nightly_file_should_fill_its_day_in_any_time_zone(zone, delay, live, nights, passed):
    builds = (nightly(*files, zone=zone, delay=delay) for files in accumulate(map(tuple, nights), initial=live))
    assert passes_in_turn(*builds) == passed


def test_a_small_late_file_need_not_fill_a_day():
    builds = (nightly(*WEEK * 2, file, zone=-5, delay=None) for file in (slice(470), 500))
    assert passes_in_turn(*builds) == [True]


def test_files_that_come_through_the_day_need_not_fill_it():
    def until(hours):
        times = [MONDAY + timedelta(minutes=minute) for minute in range(0, hours * 60, 3)]
        return reading_at(times, files=EventFiles(hours, {time.date(): times[-1] for time in times}))

    assert passes_in_turn(*map(until, (48, 52, 58, 76, 104))) == [True] * 4


def figures(final, baseline, users=500, doubt=0.01):
    scores = {"final": final, "baseline": baseline, "lead": final - baseline}
    return {name: [value, value - doubt, value + doubt] for name, value in scores.items()} | {"users": users}


def scoring(sound, *scores, **options):
    """Lists whose held-out results are these."""
    return lists_of(sound.snapshot, rows_of(sound), headline=figures(*scores, **options))


def serving(sound, group, *scores, follows_reading=True, **options):
    """Lists whose replay gave these results."""
    found = figures(*scores, **options)
    found |= {"readers": found["users"], "mrr": found["final"], "baseline_mrr": found["baseline"]}
    served = {"groups": {group: found}, "half_life_minutes": 30}
    return lists_of(sound.snapshot, rows_of(sound), served=served, follows_reading=follows_reading)


def test_lists_that_are_clearly_worse_than_the_baseline_fail(sound):
    assert failures(scoring(sound, 0.2, 0.3)) == {"quality_against_baseline"}
    assert failures(scoring(sound, 0.2, 0.3, doubt=0.1)) == failures(scoring(sound, 0.2, 0.3, users=9)) == set()


def test_lists_that_are_clearly_worse_than_the_live_ones_fail_unless_the_week_was_harder(sound):
    live = scoring(sound, 0.4, 0.2)
    assert failures(scoring(sound, 0.22, 0.2), live) == {"quality_against_live"}
    assert failures(scoring(sound, 0.22, 0.11), live) == failures(scoring(sound, 0.38, 0.2), live) == set()


@pytest.mark.parametrize("group", ["members", "visitors"])
def test_served_lists_warn_a_little_behind_most_read_and_block_far_behind(sound, group):
    far, near = serving(sound, group, 0.1, 0.4), serving(sound, group, 0.34, 0.4)
    assert failures(far) == warnings(near) == {"quality_against_baseline"}
    assert "half-life of 30 minutes 0.400" in findings(far)["quality_against_baseline"].detail
    assert failures(near) == failures(serving(sound, group, 0.1, 0.4, users=9)) == set()
    assert failures(serving(sound, group, 0.1, 0.4, follows_reading=False)) == set()


def test_a_fall_in_what_is_served_blocks_for_members_and_warns_for_visitors(sound):
    members, visitors = ([serving(sound, each, mrr, 0.2) for mrr in (0.22, 0.4)] for each in ("members", "visitors"))
    assert failures(*members) == warnings(*visitors) == {"quality_against_live"}
    assert failures(*visitors) == set()


def test_a_flood_of_newcomers_is_no_fall_in_quality(sound):
    flooded = figures(0.05, 0.05, users=5000) | {"active": figures(0.4, 0.2)}
    assert failures(lists_of(sound.snapshot, rows_of(sound), headline=flooded), scoring(sound, 0.4, 0.2)) == set()
