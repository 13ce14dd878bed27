"""Lists learn from what was shown and clicked, at once and in the next build."""

import random
from datetime import UTC, datetime, timedelta
from itertools import product

import numpy as np
import polars as pl
import pytest

from suggestry.bundle.manifests import load_manifest
from suggestry.bundle.release import Release
from suggestry.core.times import DAY
from suggestry.pipeline.build import Build
from suggestry.pipeline.review import review
from suggestry.recommend.live.rates import HALF_LIFE
from suggestry.recommend.live.state import LiveState
from suggestry.storage.artifacts.nodes import Node
from suggestry.storage.eventlog.entries import Event
from tests.helpers.service import in_process
from tests.helpers.site import Site

START, DAYS = datetime(2025, 12, 26, tzinfo=UTC), 6
STORIES = [f"story{number}" for number in range(30)]
SECTIONS = {story: f"section{number % 3}" for number, story in enumerate(STORIES)}
PROMOTED, APPEALING = STORIES[:3], STORIES[-3:]
COLUMNS = ["user_id", "item_id", "event", "timestamp", "trace_token", "position"]


def log():
    """Visitors open what is promoted, and get random lists. They click on what appeals, in their page's section."""
    chance, rows = random.Random(0), []
    for visit in range(250 * DAYS):
        user, time = f"visitor{visit}", START + timedelta(DAYS * (visit + 1) / (250 * DAYS), -60)
        page = chance.choice(PROMOTED * 10 + STORIES)
        rows.append((user, page, "view", time, None, None))
        listed = chance.sample([each for each in STORIES if each != page], 4)
        rows += [(user, item, "displayed", time, user, place) for place, item in enumerate(listed, 1)]
        odds = [
            (6 if item in APPEALING else 1) * (4 if SECTIONS[item] == SECTIONS[page] else 1) / place
            for place, item in enumerate(listed, 1)
        ]
        if clicked := chance.choices([*listed, None], [*odds, 15])[0]:
            rows.append((user, clicked, "click", time + timedelta(seconds=5), user, None))
    return pl.DataFrame(rows, COLUMNS, orient="row", infer_schema_length=None)


def build(folder, events):
    site = Site(folder)
    site.configure('[clients.default]\nvary_visits = false\n[clients.deep]\ngoal = "finish"\n')
    site.load("items", pl.DataFrame({"item_id": STORIES, "title": STORIES, "categories": list(SECTIONS.values())}))
    site.load("events", events)
    site.release()
    return site


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return build(tmp_path_factory.mktemp("impressions"), log())


@pytest.fixture
def service(built, tmp_path):
    with in_process(built.copy(tmp_path)) as service:
        yield service


def live_state(site):
    with site.home.state.read() as db:
        return LiveState(Release(site.home.lake, load_manifest(db, site.live())))


def share(service, item, visitors=40, **query):
    """Of new visitors' first pages."""
    return np.mean([item in service.mine(f"stranger{number}", **query) for number in range(visitors)])


def post(service, rows):
    for start in range(0, len(rows), 500):
        service.client.post("/v1/events", json=rows[start : start + 500]).raise_for_status()


def test_what_is_clicked_leads_and_not_what_is_promoted(service):
    for page in STORIES[9:12]:
        (wanted,) = (each for each in APPEALING if SECTIONS[each] == SECTIONS[page])
        assert share(service, wanted, item_id=page, limit=1) > 0.8


def test_the_click_model_learns_a_sections_pull_and_the_review_shows_it(built):
    weights = live_state(built).release.settings.click_model.weights
    # With one item read, its section's share of the history is a third. Likeness by readers has the rest of the pull.
    assert 0.2 < weights["same_section"] + weights["usual_section"] / 3 < np.log(4) + 0.5
    effects = {each.name: each for each in review(built.home).effects}
    assert effects["Clicks"].candidate > 0.65
    assert 0 < effects["Page to page"].candidate <= 1


def test_an_article_that_visitors_pass_over_sinks_at_once(service):
    best = service.mine("newcomer")[0]
    post(service, [{"user_id": f"v{n}", "item_id": best, "event": "displayed", "position": 1} for n in range(2_000)])
    assert share(service, best, limit=3) < 0.2


def test_a_new_article_is_tried_until_it_has_been_passed_over(service):
    service.set("items", "fresh", title="A volcano erupts")
    assert 0.04 < share(service, "fresh", visitors=400) < 0.5
    post(service, [{"user_id": f"v{n}", "item_id": "fresh", "event": "displayed", "position": 1} for n in range(100)])
    assert share(service, "fresh") == 0


def test_a_client_can_be_ranked_for_finishes(service):
    skimmed, finished, _ = APPEALING
    rows = [
        {"user_id": f"v{n}", "item_id": item, "event": event}
        for n in range(200)
        for item, event in ((skimmed, "view"), (finished, "view"), (finished, "finish"))
    ]
    post(service, rows)
    assert share(service, skimmed, limit=3) > 0.8
    assert (share(service, skimmed, limit=3, client="deep"), share(service, finished, limit=3, client="deep")) == (0, 1)


@pytest.mark.parametrize("kinds", [["displayed"], ["displayed", "click"], ["view"], ["view", "finish"]], ids=" ".join)
@pytest.mark.parametrize("item", ["story5", "never shown"])
def test_one_address_cannot_raise_or_sink_a_rate_in_a_year(built, item, kinds):
    """Whenever its quota renews, three new visitors and one's click are within it. Each visitor tries ten times."""
    live, rates = live_state(built), []
    number, start = np.array([live.catalogue.admit(item, 0)], np.int32), live.release.now
    shown = {"trace_token": "list", "position": 10} if "displayed" in kinds else {}
    for now in np.arange(start, start + 365 * DAY, HALF_LIFE).tolist():
        for reader in range(300):  # A third of the site's other reads are finished.
            kind = "view" if reader % 3 else "finish"
            live.apply(Event(f"reader{reader} {now}", "story6", kind, int(now * 1e6)), now)
        live.settle()
        rates.append(live.rates.of(number)[[0, 2], 0])
        for _, visitor, kind in product(range(10), range(10), kinds):
            over_quota = visitor >= (1 if kind == "click" else 3)
            live.apply(Event(f"fake{visitor} {now}", item, kind, int(now * 1e6), over_quota=over_quota, **shown), now)
    assert 0 < np.abs(np.array(rates) - rates[0]).max() < np.log(1.4)


def test_erasure_takes_a_readers_impressions_out_of_the_release(built, tmp_path):
    site, before = built.copy(tmp_path), live_state(built)
    number = before.people.number("visitor7")
    site("erase", "visitor7")
    users, after = before.release.parts["feedback"]["user"].to_pylist(), live_state(site).release.parts["feedback"]
    assert number in users
    assert after["user"].to_pylist() == [each for each in users if each != number]
    assert not list(site.path.glob("lake/*_examples/**/*.arrow"))


def test_no_later_impression_changes_an_example(built, tmp_path):
    """The other site's last hours have other lists and no clicks."""
    is_late = pl.col("timestamp") > START + timedelta(DAYS - 0.3)
    events = log().remove(is_late & (pl.col("event") == "click"))
    events = events.with_columns(
        item_id=pl.when(is_late, event="displayed").then(pl.lit("story5")).otherwise("item_id")
    )
    events = pl.concat([events, log().tail(1).with_columns(user_id=pl.lit("closer"), event=pl.lit("view"))])

    def examples(site):
        return site.home.lake.read(Build(site.home).records[Node("impression_examples", "eval")].result.main)

    whole, changed = examples(built), examples(build(tmp_path, events))
    assert 100 < changed.height < whole.height
    assert changed.equals(whole.head(changed.height))
