from datetime import UTC, datetime, timedelta

import polars as pl

from suggestry.data.audience import gets_a_list, gets_people
from suggestry.data.snapshot import Snapshot

NOW = datetime(2026, 1, 1, tzinfo=UTC)
DAYS_AGO = {
    "regular": [30, 2],
    "once": [5, 5.01],
    "away": [200, 100],
    "back": [200, 3],
    "with a library": [5] * 11,
    "undated": [None],
    "followed": [5],
    "described": [5],
}


def site(crowd):
    reads = DAYS_AGO | {f"cookie-{number}": [number / 1e4] for number in range(crowd)}
    rows = [
        (user, str(item), "view", None if ago is None else NOW - timedelta(ago))
        for user, days in reads.items()
        for item, ago in enumerate(days)
    ]
    rows += [(user, "0", "displayed", NOW - timedelta(5)) for user in ("only shown", "new member")]
    return Snapshot.of(
        events=pl.DataFrame(rows, ["user_id", "item_id", "event", "timestamp"], orient="row"),
        users=pl.DataFrame({"user_id": ["described", "new member"], "discipline": "Biology"}),
        follows=pl.DataFrame({"user_id": ["regular"], "followed_id": ["followed"]}),
    )


def test_those_who_came_once_or_are_away_get_no_list_but_for_the_latest_thousand():
    snapshot = site(crowd=1002)
    left_out = {"once", "away", "only shown", "cookie-1000", "cookie-1001"}
    assert set(snapshot.user_ids.filter(~gets_a_list(snapshot))) == left_out | {"followed", "described"}
    assert set(snapshot.user_ids.filter(~gets_people(snapshot))) == left_out


def test_a_small_site_stores_every_list():
    assert gets_a_list(site(crowd=50)).all()
