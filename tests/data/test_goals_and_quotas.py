"""Positions, finishes and conversions from a file or a post to a build's tables, and events that are over quota."""

import polars as pl
import pytest

from suggestry.data.filters import filter_events
from suggestry.data.snapshot import Snapshot
from suggestry.data.tables import EVENTS
from suggestry.ingest.current import current_events
from suggestry.models.popular import Popular
from suggestry.models.user_cf import UserCF
from tests.helpers.service import in_process


def test_positions_finishes_and_conversions_reach_the_filtered_events_and_their_reader(site):
    site.load("events", "user_id,item_id,event,position\nada,x,in_view,2\nada,y,finish,\nada,,convert,\n")
    with in_process(site) as service:
        service.post("ada", ["z"], "displayed", position=7)
        service.post("ada", ["w"], "finish", over_quota=True)
        service.post("ada", ["z"], "convert")
    expected = {("in_view", "x", 2), ("finish", "y", None), ("displayed", "z", 7), ("finish", "w", None)}
    expected.add(("convert", None, None))

    disclosed = {(each["event"], each["item_id"], each["position"]) for each in site("user-data", "ada").json["events"]}
    assert disclosed == expected | {("convert", "z", None)}
    lake = site.home.lake
    filtered = lake.read(lake.put("check/events.avro", filter_events(pl.concat(current_events(site.home)), {})))
    assert (filtered.height, set(filtered["event", "item_id", "position"].rows())) == (6, expected)
    snapshot = Snapshot.of(events=filtered)
    assert snapshot.with_ids(snapshot.liked)["item_id"].to_list() == ["w", "y"]


@pytest.mark.parametrize("position", [0, 1.5, "top"])
def test_a_position_is_a_whole_number_from_one(site, position):
    refusal = site.load("events", f"user_id,item_id,event,position\nada,x,displayed,{position}\n", status=1)
    assert "not a whole number from 1" in refusal.err
    with in_process(site) as service:
        answer = service.client.post("/v1/events", json=[{"user_id": "ada", "item_id": "x", "position": position}])
    assert (answer.status_code, "position" in answer.text) == (400, True)


def test_events_over_quota_are_in_their_readers_history_and_in_no_model(library):
    usual = filter_events(EVENTS.complete(library.events), {})
    item_ids = usual["item_id"].unique().sort()[:2]
    rows = [(f"visitor-{number}", item_id) for number in range(50) for item_id in item_ids]
    crowd = pl.DataFrame(rows, ["user_id", "item_id"], orient="row").with_columns(
        event=pl.lit("view"), timestamp=usual["timestamp"].max(), over_quota=True
    )
    before, after = (Snapshot.of(events=pl.concat([usual, each], how="diagonal")) for each in (crowd.clear(), crowd))

    assert sorted(after.with_ids(after.pairs.filter("over_quota", "liked"))["user_id", "item_id"].rows()) == sorted(
        rows
    )
    assert after.with_ids(after.interactions).equals(before.with_ids(before.interactions))
    assert after.days.equals(before.days)
    for model in (Popular, UserCF):
        lists = [
            model(each).recommend().remove(pl.col("user_id").str.starts_with("visitor-")) for each in (before, after)
        ]
        assert lists[0]["user_id", "item_id"].equals(lists[1]["user_id", "item_id"])
