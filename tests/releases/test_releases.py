import time
from types import SimpleNamespace

import polars as pl
import pytest

from checks.review_page import render_review
from suggestry.core.formats import write_file
from suggestry.pipeline.review import review
from tests.helpers.readers import events
from tests.helpers.service import in_process


def test_export_has_ranked_lists_of_the_live_release_or_a_candidate(waiting, library):
    live, candidate = waiting.lists(), waiting.lists("--candidate", waiting.second)
    assert live.columns == ["user_id", "item_id", "rank", "score"]
    assert set(live["user_id"]) == set(library.users["user_id"])
    assert set(candidate["user_id"]) - set(live["user_id"]) == {"newcomer"}
    for _, rows in live.group_by("user_id"):
        assert rows["rank"].to_list() == list(range(1, rows.height + 1))
        assert rows["score"].is_sorted(descending=True)
    assert live["rank"].max() == 100


def test_an_exported_csv_runs_nothing_in_a_spreadsheet(tmp_path):
    write_file(pl.DataFrame({"id": ["=1+1", "@SUM(A1)", "-2+3", "-8845298781299428018", "007"]}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().split() == [
        "id",
        "'=1+1",
        "'@SUM(A1)",
        "'-2+3",
        "-8845298781299428018",
        "007",
    ]


@pytest.mark.slow
def test_pruning_keeps_the_live_release_and_the_last_few(released, library):
    released.configure('[releases]\napproval = "automatic"\nkeep = 1')
    ids = [released.live()]
    for reader in "ab":
        released.load("events", f"user_id,item_id\n{reader},{library.events['item_id'][0]}\n")
        ids.append(released.run()["candidate"])
    assert [each["status"] for each in released("releases", "--json").json["releases"]] == ["live", "kept", "pruned"]
    files = [path.name.partition("-")[0] for path in (released.path / "lake" / "validated_recommendations").iterdir()]
    assert (files.count("lists"), files.count("items")) == (2, 1)
    assert "pruned" in released("rollback", ids[0], status=1).err
    released("rollback")
    assert "a" in released.lists()["user_id"]
    assert "b" not in released.lists()["user_id"]


@pytest.mark.slow
def test_the_log_is_pruned_only_where_nothing_needs_it(released, library, monkeypatch):
    def posts():
        return [each.event_id for each in events(released, "ada")]

    def post_and_release(*names):
        with in_process(released) as service:
            for name in names:
                service.now = next_week if name == "recent" else time.time()
                service.post(
                    "ada", [next(items)], event_id=name, timestamp=library.events["timestamp"].max().isoformat()
                )
        released.run()

    released.configure('[releases]\napproval = "automatic"\nkeep = 1')
    next_week = time.time() + 8 * 86_400
    monkeypatch.setattr("suggestry.pipeline.pruning.time", SimpleNamespace(time=lambda: next_week))
    items = iter(library.items["item_id"])
    post_and_release("first", "second")
    assert posts() == ["first", "second"]  # The release before would replay them.
    post_and_release("third", "recent")
    assert posts() == ["third", "recent"]
    released("rollback")
    with in_process(released) as service:
        assert not set(library.items["item_id"][:4]) & set(service.mine("ada", limit=100))


def test_the_review_shows_the_same_users_with_titles(waiting, library):
    old, new = review(waiting.home, waiting.first), review(waiting.home)
    assert len({sample.user_id for sample in old.samples} - {sample.user_id for sample in new.samples}) <= 1
    sample, printed = new.samples[0], waiting("review").out
    assert sample.live == old.samples[0].candidate
    for line in (sample.history[0], sample.candidate[0], sample.live[0]):
        assert line.title in library.items["title"]
        assert line.title in printed


@pytest.mark.slow
def test_titles_stay_text_on_the_page_and_in_the_terminal(site):
    site.load("events", "user_id,item_id\na,x\nb,x\nb,y\n")
    site.load("items", "item_id,title\nx,&lt;script&gt;alert(1)\ny,\x1b[2J[bold]\n")
    site.run()
    page, printed = render_review(review(site.home)), site("review").out
    assert "<script>" in printed
    assert "<script>" not in page
    assert "&lt;script&gt;" in page
    assert "\x1b" not in printed
    assert "[bold]" in printed


@pytest.mark.parametrize("command", [["review"], ["rollback"], ["export", "recommendations", "out.csv"], ["run"]])
def test_an_empty_home_gets_a_plain_message(site, command):
    site.configure("")
    assert " yet." in site(*command, status=1).err
