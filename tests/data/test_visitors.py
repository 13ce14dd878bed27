"""Whose a device's reading is, in snapshots and cuts."""

from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from suggestry.data.cuts import EVAL, Cut
from suggestry.data.filters import FILTERED, filter_events
from suggestry.data.holdout import hold_out
from suggestry.data.snapshot import Snapshot
from suggestry.data.tables import EVENTS
from suggestry.data.urls import Pages, by_item

START = datetime(2024, 3, 1, tzinfo=UTC)


def log(*rows):
    """Each row is a user, a visitor, an item and a name, an hour after the one before."""
    frame = pl.DataFrame(rows, dict.fromkeys(["user_id", "visitor_id", "item_id", "event"], pl.String), orient="row")
    times = pl.Series([START + timedelta(hours=hour) for hour in range(len(rows))])
    return filter_events(EVENTS.complete(frame.with_columns(timestamp=times)), {})


def reading(snapshot):
    return sorted(snapshot.with_ids(snapshot.pairs).select("user_id", "item_id").rows())


def test_a_device_is_its_first_accounts_until_a_second_signs_in():
    events = log(
        ("pc", "pc", "a", "view"),
        ("ada", "pc", None, "login"),
        ("pc", "pc", "b", "view"),
        ("bob", "pc", "c", "view"),
        ("pc", "pc", "d", "view"),
        ("bob", "ada", None, "sign_in"),
    )
    assert reading(Snapshot.of(events=events)) == [("ada", "a"), ("ada", "b"), ("bob", "c"), ("pc", "d")]


def test_a_public_terminal_is_nobodys():
    events = log(("pc", "pc", None, "shared_device"), ("pc", "pc", "a", "view"), ("ada", "pc", "b", "view"))
    assert reading(Snapshot.of(events=events)) == [("ada", "b"), ("pc", "a")]


@pytest.mark.parametrize(("hours", "expected"), [(0.5, [("pc", "a")]), (1.5, [("ada", "a")])])
def test_a_cut_knows_only_the_sign_ins_before_it(hours, expected):
    events = log(("pc", "pc", "a", "view"), ("ada", "pc", None, "sign_in"), ("ada", "pc", "b", "view"))
    tables = {name: schema.to_frame() for name, schema in FILTERED.items()} | {"events": events}
    cut = Cut(EVAL, START + timedelta(hours=hours), START + timedelta(days=1))
    assert reading(hold_out(cut, tables, None, None).snapshot) == expected


def test_urls_match_by_what_names_the_page():
    site = "https://blog.example"
    items = [("one", f"{site}/?p=1"), ("live", f"{site}/live"), ("part", f"{site}/live#2"), (f"{site}/live/", None)]
    pages = Pages((*each, None, False) for each in items)
    asked = ["?utm_medium=x&p=1#top", "/?p=2", "/live#2", "/live#3", "/live/"]
    assert [pages.item_id(site + each) for each in asked] == ["one", f"{site}/?p=2", "part", "live", f"{site}/live/"]


@pytest.mark.parametrize("old", ["a-old", "https://blog.example/x"])
def test_a_hidden_item_keeps_its_url_only_until_another_has_it(old):
    url = "https://blog.example/x"
    items = pl.DataFrame({"item_id": [old, "z-new"], "url": url, "hidden": [True, False]})
    events = pl.DataFrame({"item_id": [url, f"{url}/#top"]})
    assert by_item(events, items.head(1))["item_id"].to_list() == [old] * 2
    assert by_item(events, items)["item_id"].to_list() == ["z-new"] * 2
