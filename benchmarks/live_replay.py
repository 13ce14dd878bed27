"""Replay a week of deskdrop after a build, and see how often each list holds a user's next new item in its top 20."""

import asyncio
import tempfile
from collections import Counter, defaultdict, deque
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import typer

from cli.building import running
from suggestry.data.tables import EVENTS, ITEMS
from suggestry.home import Home
from suggestry.ingest.files import import_files
from suggestry.ingest.posts import PostedEvent
from suggestry.recommend import routes
from suggestry.recommend.query import Query
from suggestry.recommend.responses import with_cards
from suggestry.releases.export import recommendations
from suggestry.service.lists import serve
from suggestry.service.worker import Worker

TOP, DAY = 20, 86_400
_KINDS = {"VIEW": "view", "LIKE": "like", "BOOKMARK": "save", "FOLLOW": "save", "COMMENT CREATED": "comment"}
_SETTINGS = '[releases]\napproval = "automatic"\n[clients.default]\ndithering = 1\nvary_visits = false\n'


def main(deskdrop: Path, days: list[datetime]) -> None:
    """DESKDROP holds events.csv.gz and items.csv.gz. A week is replayed from each of DAYS."""
    events = (
        pl.read_csv(deskdrop / "events.csv.gz", infer_schema=False)
        .select(
            pl.col("timestamp").cast(pl.Int64),
            user_id="personId",
            item_id="contentId",
            event=pl.col("eventType").replace_strict(_KINDS),
        )
        .sort("timestamp", maintain_order=True)
    )
    items = pl.read_csv(deskdrop / "items.csv.gz", infer_schema=False).rename({"contentId": "item_id"})
    for day in days:
        start = day.replace(tzinfo=UTC).timestamp()
        past, week = (
            events.filter(pl.col("timestamp") < start),
            events.filter(pl.col("timestamp").is_between(start, start + 7 * DAY, "left")),
        )
        with tempfile.TemporaryDirectory() as folder:
            hits, trials = asyncio.run(
                _replay(_release(Home(folder), past, items.join(past, "item_id", "semi")), past, week)
            )
        rates = ", ".join(f"{name} {found / trials:.3f}" for name, found in hits.items())
        gain = hits["live"] / hits["release"]
        print(f"{day:%Y-%m-%d}, {trials:,} reads: {rates}; live is {gain:.2f} times the release (target: 1.25)")


def _release(home: Home, events: pl.DataFrame, items: pl.DataFrame) -> Home:
    (home.folder() / "suggestry.toml").write_text(_SETTINGS)
    for table, rows in ((EVENTS, events), (ITEMS, items)):
        rows.write_parquet(path := home.path / "rows.parquet")
        import_files(home, table, [path])
    with running(home) as runner:
        runner.run()
    return home


async def _replay(home: Home, past: pl.DataFrame, week: pl.DataFrame) -> tuple[Counter[str], int]:
    """Users whom the release has a list for are counted. Every list leaves out what the user has read so far."""
    released = dict(recommendations(home).group_by("user_id").agg("item_id").iter_rows())
    read: dict[str, set[str]] = defaultdict(set)
    last_day: deque[tuple[int, str]] = deque()
    for moment, user, item, _ in past.iter_rows():
        last_day.extend([(moment, item)] if item not in read[user] else [])
        read[user].add(item)

    now, hits, trials = 0, Counter[str](), 0
    worker = Worker(home, lambda: now)
    worker.refresh()
    for now, user, item, kind in week.iter_rows():
        while last_day and last_day[0][0] < now - DAY:
            last_day.popleft()
        if item not in read[user] and user in released:
            served = with_cards(await serve(worker, routes.RECOMMENDATIONS, Query(TOP, user_id=user)))
            lists = {
                "release": released[user],
                "most read in the last day": [each for each, _ in Counter(each for _, each in last_day).most_common()],
                "live": [entry.resource.id for entry in served.recommendations],
            }
            trials += 1
            hits.update(
                {
                    name: item in [each for each in listed if each not in read[user]][:TOP]
                    for name, listed in lists.items()
                }
            )
        last_day.extend([(now, item)] if item not in read[user] else [])
        read[user].add(item)
        await worker.post_events([PostedEvent(user, item, kind, float(now))])
    worker.close()
    return hits, trials


if __name__ == "__main__":
    typer.run(main)
