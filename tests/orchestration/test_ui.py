import time

import psutil
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from cli.daemon import is_silent, watched_daemon
from cli.processes import python_module
from resources.instance import open_instance
from tests.helpers.browser import browser_page
from tests.helpers.site import eventually

pytestmark = pytest.mark.slow


def follow(page, link):
    with page.context.expect_page() as opened:
        page.locator(f'a[href*="{link}"]').first.click()
    return opened.value


def test_approving_in_the_dagster_ui_changes_what_the_api_serves(waiting, library):
    with browser_page() as page, waiting.server("serve") as api, waiting.server("ui", probe="/server_info") as ui:
        api.headers["Authorization"] = f"Bearer {waiting('keys', 'create', '--scope', 'read').out.strip()}"

        def served():
            return api.get("/v1/users/newcomer/recommendations").json()

        assert (served()["release"], served()["fallback"]) == (waiting.first, True)
        page.goto(f"{ui.base_url}/assets/validated_recommendations")

        review = follow(page, "/review/")
        assert waiting.second in review.title()
        assert any(title in review.inner_text("body") for title in library.items["title"])

        review.get_by_label("Your name").fill("Ada")
        review.get_by_role("button", name="Approve").click()
        eventually(lambda: served()["release"] == waiting.second, seconds=180)
        assert served()["fallback"] is False


def test_the_ui_refuses_other_sites_and_outlives_its_daemon(site, webhook):
    site.configure(webhook.setting + 'ui_url = "https://pipeline.example.org"')
    with site.server("ui", probe="/server_info") as ui:

        def ask(**headers):
            return ui.post("/graphql", json={"query": "{ version }"}, headers=headers).status_code

        def socket(origin):
            return connect(
                f"ws://127.0.0.1:{ui.base_url.port}/graphql", origin=origin, subprotocols=["graphql-ws"], proxy=None
            )

        def daemons():
            return [each for each in psutil.Process(ui.process.pid).children() if "dagster._daemon" in each.cmdline()]

        assert ask(Host="pipeline.example.org", Origin="https://pipeline.example.org") == 200
        assert ask(Origin="https://other.example") == ask(Host="other.example") == 403
        with socket("https://pipeline.example.org"), pytest.raises(InvalidStatus, match="403"), socket("null"):
            pass

        with open_instance(site.home) as instance:
            eventually(lambda: not is_silent(instance), seconds=90)
        (first,) = daemons()
        first.terminate()
        eventually(lambda: webhook.texts, seconds=90)
        (second,) = eventually(daemons, seconds=30)
        assert (second.pid != first.pid, "daemon stopped" in webhook.texts[0]) == (True, True)
    assert not second.is_running()


def test_the_one_code_server_follows_a_model_and_the_settings_and_is_replaced_if_it_dies(site):
    def write_model(field):
        model = f"class Mine(Popular):\n    class Settings(Popular.Settings):\n        {field}: int = 0"
        (site.home.folder() / "mine.py").write_text(f"from suggestry.models.popular import Popular\n{model}")

    def daily_build():
        time.sleep(1)
        query = "{ repositoriesOrError { ... on RepositoryConnection { nodes { schedules { name cronSchedule } } } } }"
        found = ui.post("/graphql", json={"query": query}).json()["data"]["repositoriesOrError"].get("nodes", [])
        return [each["cronSchedule"] for node in found for each in node["schedules"] if each["name"] == "daily_build"]

    def code_servers():
        return [each for each in psutil.Process(ui.process.pid).children(True) if "grpc" in each.cmdline()]

    write_model("old")
    site.configure('[models.mine]\nimport_path = "mine:Mine"')
    with site.server("ui", probe="/server_info") as ui:
        assert daily_build() == ["0 3 * * *"]
        (first,) = code_servers()
        first.kill()
        eventually(lambda: not daily_build(), seconds=120)
        eventually(daily_build, seconds=180)

        write_model("new")
        site.configure('[models.mine]\nimport_path = "mine:Mine"\nnew = 1\n[schedule]\nhour = 5')
        eventually(lambda: daily_build() == ["0 5 * * *"], seconds=180)
        family = psutil.Process(ui.process.pid).children(True)
    eventually(lambda: not any(each.is_running() and each.status() != "zombie" for each in family), seconds=10)


def test_a_daemon_that_hangs_is_replaced(site, webhook, monkeypatch):
    started = []

    def hanging(*arguments, **options):
        started.append(arguments)
        return python_module("timeit", "import time; time.sleep(600)")

    site.configure(webhook.setting)
    monkeypatch.setattr("cli.daemon.python_module", hanging)
    monkeypatch.setattr("cli.daemon._SILENT_SECONDS", 0)
    with open_instance(site.home) as instance, watched_daemon(site.home, instance, site.folder):
        eventually(lambda: len(started) > 1, seconds=90)
    assert "heartbeats" in webhook.texts[0]
