"""What counts as a usual day's volume."""

from datetime import UTC, date, datetime

import polars as pl
import pytest

from suggestry.data.snapshot import Snapshot
from suggestry.releases.validation.volume import DailyVolume


@pytest.mark.parametrize("strays", [[], [datetime(2001, 1, 1, tzinfo=UTC)]])
def test_a_stray_date_does_not_lower_a_young_sites_usual_day(strays):
    times = [datetime(2026, 3, day, tzinfo=UTC) for day in range(1, 11) for _ in range(50)] + strays
    events = pl.DataFrame({"timestamp": times}).with_columns(user_id=pl.lit("ada"), item_id=pl.lit("x"))
    assert DailyVolume.of(Snapshot.of(events=events)).usual(date(2026, 3, 9)) == 50
