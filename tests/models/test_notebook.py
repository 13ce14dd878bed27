"""The library, as the manual uses it from a notebook."""

from datetime import UTC, datetime

import polars as pl
import pytest

from suggestry.data.snapshot import Snapshot
from tests.helpers.manual import blocks


def test_the_notebook_example_gives_what_the_page_says():
    *statements, shown = blocks("reference/models.md", "python")[-1].splitlines()
    exec("\n".join(statements), names := {})
    found = eval(shown, names)
    assert found.columns == ["user_id", "item_id", "score", "reason", "evidence"]
    assert found.select("user_id", "item_id", "evidence").rows() == [("ada", "y", "x")]


@pytest.mark.parametrize(("zone", "hour"), [(None, 12), ("Europe/Paris", 11)])
def test_a_frames_times_may_be_in_any_zone_or_none(zone, hour):
    times = pl.Series(["2024-01-01 12:00"]).str.to_datetime(time_unit="ns", time_zone=zone)
    events = pl.DataFrame({"user_id": [1], "item_id": [7], "timestamp": times})
    assert Snapshot.of(events=events).now == datetime(2024, 1, 1, hour, tzinfo=UTC)
