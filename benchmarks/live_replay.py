"""Replay a public log after a build, and score each served list against the reader's next new item."""

import asyncio
import tempfile
from collections import defaultdict
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path

import polars as pl
import typer

from cli.building import running
from suggestry.core.times import DAY
from suggestry.data.tables import EVENTS, ITEMS
from suggestry.delivery.lists import serve
from suggestry.delivery.worker import Worker
from suggestry.ingest.files.importing import import_files
from suggestry.ingest.posts.writing import PostedEvent
from suggestry.recommend.query import Query
from suggestry.recommend.responses import with_cards
from suggestry.recommend.routes import RECOMMENDATIONS
from suggestry.site.home import Home
from suggestry.storage.eventlog.entries import Update

DESKDROP_KINDS = {"VIEW": "view", "LIKE": "like", "BOOKMARK": "save", "FOLLOW": "save", "COMMENT CREATED": "comment"}
_SETTINGS = '[releases]\napproval = "automatic"\n[clients.default]\ndithering = 1\nvary_visits = false\n'


class Task(StrEnum):
    MEMBERS = "members"
    VISITS = "visits"
    CATALOGUE = "catalogue"


def main(task: Task, folder: Path, days: list[datetime]) -> None:
    """FOLDER has Deskdrop's files or, for `catalogue`, YOOCHOOSE's. A release is built for each of DAYS."""
    events, titles = _read(task, folder)
    places: list[int] = []
    for day in days:
        start, time = day.replace(tzinfo=UTC).timestamp(), pl.col("timestamp")
        end = start + (DAY / 2 if task is Task.CATALOGUE else 7 * DAY)
        past, future = events.filter(time < start), events.filter(time >= start, time < end)
        with tempfile.TemporaryDirectory() as scratch:
            home = _release(Home(scratch), past, titles.join(past, "item_id", "semi"))
            places += asyncio.run(_replay(home, past, future, dict(titles.join(past, "item_id", "anti").rows())))
    hits = [place for place in places if place]
    hit, mrr = len(hits) / len(places), sum(1 / place for place in hits) / len(places)
    print(f"{len(places):,} lists: hit@10 {hit:.3f}, MRR@10 {mrr:.3f}")


def _read(task: Task, folder: Path) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The events in order, and the items' titles."""
    if task is Task.CATALOGUE:
        clicks = pl.read_csv(folder / "clicks.csv.gz", infer_schema=False)
        events = clicks.select(user_id="SessionId", item_id="ItemId", event=pl.lit("view"), timestamp="Time")
        titles = pl.DataFrame(schema={"item_id": pl.String, "title": pl.String})
    else:
        events = pl.read_csv(folder / "events.csv.gz", infer_schema=False).select(
            user_id="personId" if task is Task.MEMBERS else "sessionId",
            item_id="contentId",
            event=pl.col("eventType").replace_strict(DESKDROP_KINDS),
            timestamp="timestamp",
        )
        titles = pl.read_csv(folder / "items.csv.gz", infer_schema=False).rename({"contentId": "item_id"})
    return events.cast({"timestamp": pl.Float64}).sort("timestamp", maintain_order=True), titles


def _release(home: Home, events: pl.DataFrame, items: pl.DataFrame) -> Home:
    (home.folder() / "suggestry.toml").write_text(_SETTINGS)
    for table, rows in ((EVENTS, events), (ITEMS, items)):
        if rows.height:
            rows.write_csv(path := home.path / "rows.csv")
            import_files(home, table, [path])
    with running(home) as runner:
        runner.run()
    return home


async def _replay(home: Home, past: pl.DataFrame, future: pl.DataFrame, titles: dict[str, str]) -> list[int]:
    """The place, or 0, of each item that was new to a returning reader and that somebody had read before."""
    read: dict[str, set[str]] = defaultdict(set)
    for user, item in past["user_id", "item_id"].iter_rows():
        read[user].add(item)
    now, known, places = 0.0, set(past["item_id"]), []
    worker = Worker(home, lambda: now)
    worker.refresh()
    for user, item, kind, now in future.iter_rows():
        if read[user] and item in known and item not in read[user]:
            served = with_cards(await serve(worker, RECOMMENDATIONS, Query(user_id=user))).recommendations
            places.append(next((each.rank for each in served if each.resource.id == item), 0))
        if item in titles:
            await worker.post(Update(ITEMS.name, item, {"title": titles.pop(item)}))
        await worker.post_events([PostedEvent(user_id=user, item_id=item, event=kind, timestamp=now)])
        read[user].add(item)
        known.add(item)
    worker.close()
    return places


if __name__ == "__main__":
    typer.run(main)
