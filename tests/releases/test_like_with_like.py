"""Whole builds: correct ones need no waiver, and bad ones are blocked."""

from datetime import timedelta

import polars as pl
import pytest

from suggestry.models.registry import BUILT_IN
from suggestry.models.user_cf import UserCF

pytestmark = pytest.mark.slow


def outcomes(site):
    """The checks that block, and those that warn."""
    found = [each for each in site("review", "--json").json["verdicts"] if not each["passed"]]
    names = [(f"{each['asset']}.{each['check']}".removeprefix("validated_recommendations."), each) for each in found]
    return [{name for name, each in names if each["warns"] == warns} for warns in (False, True)]


def visits(library, count, **columns):
    """Views of what the site's readers viewed, at the same times."""
    return library.events.filter(event="view").sample(count, with_replacement=True, seed=0).with_columns(**columns)


def test_a_dirty_log_may_be_replaced_by_a_clean_one(released, library):
    number = pl.int_range(pl.len())
    bots = visits(library, 3000, user_id=pl.format("bot-{}", number % 300), item_id=pl.format("?{}", number % 701))
    released.load("events", bots)
    released("approve", released.run()["candidate"])
    released.load("events", library.events, "--replace", "--force")
    assert "warning" in released.run()["summary"]
    assert "input_volume" in outcomes(released)[1]


def test_old_items_may_be_ruled_out(released, library):
    days = (library.events["timestamp"].max() - library.items["published"].quantile(0.85)) / timedelta(days=1)
    released.configure(f'[rules]\nmax_age_days = {days}\n[releases]\napproval = "automatic"')
    assert released.run()["status"] == "published"
    assert any(name.endswith(".coverage") for name in outcomes(released)[1])


def test_a_flood_of_one_visit_ids_passes(released, library):
    released.load("events", visits(library, 5000, user_id=pl.format("cookie-{}", pl.int_range(pl.len()))))
    assert released.run()["status"] == "awaiting_approval"


def test_a_lost_day_blocks(released, library):
    day = library.events["timestamp"].max().date() - timedelta(days=1)
    released.load("events", library.events.filter(pl.col("timestamp").dt.date() == day).head(3), "--replace", "--force")
    assert f"{day} has " in released.run(status=3)["summary"]
    assert outcomes(released)[0] == {"input_volume"}


def test_a_broken_model_blocks(released, monkeypatch):
    propose = UserCF.propose
    monkeypatch.setattr(UserCF, "propose", lambda *given: propose(*given).head(20))
    released.configure("[models.user_cf]\nneighbours = 20")
    released.run(status=3)
    assert outcomes(released)[0] == {"user_cf.enough_users"}


def test_identical_lists_block(released, library):
    """Only the most read is left, and bots have pushed ten new items to the top of it."""
    released.configure("".join(f"[models.{name}]\nenabled = false\n" for name in BUILT_IN if name != "most_read"))
    pushed = pl.DataFrame({"item_id": [f"pushed-{number}" for number in range(10)]})
    bots = pl.DataFrame({"user_id": [f"bot-{number}" for number in range(40)]})
    released.load("items", pushed)
    released.load("events", bots.join(pushed, how="cross").with_columns(timestamp=library.events["timestamp"].max()))
    released.run(status=3)
    assert "sameness" in outcomes(released)[0]
    assert "models.user_cf: turned off" in released("review").out
