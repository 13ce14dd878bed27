"""Digests for a sender of the site's own."""

import asyncio
import json
import shlex
import subprocess
import time
from contextlib import chdir
from unittest.mock import patch

import polars as pl

from suggestry.delivery.mail import exporting
from tests.helpers.manual import blocks
from tests.helpers.readers import events
from tests.helpers.service import in_process

TWO = ("--readers", "newsletter = 'daily'")


def subscribe(site):
    site.load("users", "user_id,newsletter\nreader-0001,daily\nreader-0002,daily\nreader-0003,weekly\nno-email,app\n")


def test_the_recipe_gives_digests_that_follow_rules_count_clicks_and_repeat_nothing(released):
    subscribe(released)
    (recipe,) = (each for each in blocks("reference/recipes.md", "sh") if "export digests" in each)
    command, _, script = recipe.partition("\n")
    with in_process(released) as service, chdir(released.folder):
        service.now = time.time()
        service.set("items", "lead", title="Lead", tags=["a", "b"], url="https://daily.example/lead", paywall="hard")
        service.set("rules", "lead", action="pin", item_id="lead", client="daily-*")
        assert "Wrote 2 digests" in released(*shlex.split(command)[1:]).out
        subprocess.run(["bash", "-ec", script], check=True)
        outbox = [json.loads(line) for line in (released.folder / "outbox.jsonl").read_text().splitlines()]
        assert [(each["user_id"], each["articles"][0]["title"], len(each["articles"])) for each in outbox] == [
            ("reader-0001", "Lead", 5),
            ("reader-0002", "Lead", 5),
        ]
        service.client.post(outbox[0]["articles"][0]["link"]).raise_for_status()
        service.client.post(outbox[1]["unsubscribe_url"]).raise_for_status()
    first = pl.read_ndjson(path := released.folder / "digests.jsonl")
    assert first["tags", "metadata"].row(0) == (["a", "b"], '{"paywall":"hard"}')
    (click,) = events(released, "reader-0001", "click")
    assert (click.item_id, click.trace_token, click.client) == ("lead", first["trace_token"][0], "daily-email")
    assert released("report", "--json").json["total"]["served"] == 10

    assert released("email", "--preview", "--json").json["already_sent"] == 1
    assert "Wrote 1 digest " in released("export", "digests", path, "--readers", "newsletter = 'weekly'").out
    assert "Wrote 0 digests" in released("export", "digests", path, *TWO).out
    assert [pl.read_ndjson(each).height for each in sorted(released.folder.glob("before-*-digests.jsonl"))] == [10, 5]

    released.configure("[mail]\nmin_days_between = 1e-9")
    (path := released.folder / "next.csv").write_text("An old file")
    released("export", "digests", path, *TWO)
    assert not list(released.folder.glob("before-*-next.csv"))
    assert (second := pl.read_csv(path))["user_id"].to_list() == ["reader-0001"] * 5
    assert second.join(first, ["user_id", "item_id"]).is_empty()


def test_digests_stay_due_until_a_file_has_them_and_no_two_files_do(released):
    subscribe(released)
    released("export", "digests", released.folder / "missing" / "digests.csv", *TWO, status=1)
    assert "nearest is 'newsletter'" in released("export", "digests", "x.csv", "--readers", "newsleter", status=1).err
    assert events(released, "reader-0001", "received") == []
    assert (
        "Wrote 1 digest "
        in released("export", "digests", released.folder / "a.avro", "--readers", "newsletter = 'app'").out
    )

    paths = [released.folder / name for name in ("a.parquet", "b.parquet")]

    async def at_once():
        await asyncio.gather(*(exporting.export_digests(released.home, path) for path in paths))

    with patch.object(exporting, "_READERS_AT_A_TIME", 7):
        asyncio.run(at_once())
    assert pl.read_parquet(paths)["user_id"].value_counts()["count"].to_list() == [5] * 60
