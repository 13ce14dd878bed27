"""The console's overview at ten million traces, beside one SQL scan of them. It needs 2.5 GB of disk for a while."""

import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

from benchmarks.timing import race
from suggestry.analytics.counting import count_all
from suggestry.analytics.dimensions import DayRange
from suggestry.analytics.overview import SiteOverview, load_overview
from suggestry.core.times import DAY
from suggestry.site.home import Home
from suggestry.storage.eventlog.traces import token_of

DAYS, LISTS_PER_CLICK, LENGTH = 30, 40, 5
ITEMS_A_DAY, NEW_A_DAY = 1_000, 200

_ENTRIES = ", ".join(
    f"json_array('item-' || (day * {NEW_A_DAY} + (n * 31 + {place * 97}) % {ITEMS_A_DAY}), "
    f"'source-' || ((n + {place}) % 8))"
    for place in range(LENGTH)
)
_TRACES = f"""
WITH RECURSIVE numbers(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < :count)
INSERT INTO traces (id, user_id, client, route, release, fallback, first_rank, served)
SELECT (:start + n * {DAYS * DAY} / :count) << 31 | n, printf('%08d', n / 10), 'client-' || (n % 7), 'recommendations',
    'release', n % 50 = 0, 1, json_array({_ENTRIES})
FROM (SELECT n, n * {DAYS} / :count AS day FROM numbers)
"""
_CLICKS = f"""
INSERT INTO log (received, entry)
SELECT (id >> 31) * 1000000, CAST(json_object('type', 'event', 'user_id', user_id, 'event', 'click', 'timestamp', 0,
    'item_id', json_extract(served, '$[' || (abs(random()) % {LENGTH}) || '][0]'), 'trace_token', token_of(id)) AS BLOB)
FROM traces WHERE (id & 0x7FFFFFFF) % {LISTS_PER_CLICK} = 0
"""
_SCAN = f"SELECT (id >> 31) / {DAY}, client, count(*) FROM traces GROUP BY 1, 2"
"""It gives one of the overview's nine plots, and opens no list."""


def add_traffic(home: Home, count: int, end: int) -> None:
    with closing(sqlite3.connect(home.state.database.name)) as db, db:
        db.create_function("token_of", 1, token_of)
        db.execute(_TRACES, {"count": count, "start": end - DAYS * DAY})
        db.execute(_CLICKS)


def main(count: int = 10_000_000) -> None:
    end = (int(time.time()) // DAY + 1) * DAY
    last_day = datetime.fromtimestamp(end - 1, UTC).date()
    with tempfile.TemporaryDirectory() as folder:
        add_traffic(home := Home(folder), count, end)
        start = time.process_time()
        count_all(home)
        counting = time.process_time() - start

        def overview() -> SiteOverview:
            with home.state.read() as db:
                return load_overview(db, end - 1, DayRange(last_day - timedelta(DAYS - 1), last_day))

        def scan() -> None:
            with home.state.read() as db:
                db.exec_driver_sql(_SCAN).all()

        total = overview().everything.total
        assert (total.lists, total.served, total.clicks) == (count, LENGTH * count, -(-count // LISTS_PER_CLICK))
        print(f"{total.lists:,} lists of {LENGTH} items in {DAYS} days, with {total.clicks:,} clicks")
        contenders = {"the overview's figures": overview, "a scan for lists by day and client": scan}
        ours, scanned = race(contenders, rounds=3).values()
    print(f"{1000 * ours:.0f} ms, {scanned / ours:.0f} times as quick as the scan")
    print(f"Keeping the totals took {1e6 * counting / count:.1f} \N{MICRO SIGN}s of CPU a list")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
