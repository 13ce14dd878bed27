"""The manual's examples work, and its defaults are the defaults."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from cli.processes import free_port
from suggestry.site.settings import Settings
from tests.helpers.manual import blocks
from tests.helpers.site import PROJECT


@pytest.mark.slow
def test_the_quick_start_serves_a_list(site, library):
    """As typed, but for the placeholders and the port. `test_install` runs the demo."""
    library.events.select("user_id", "item_id", "event", "timestamp").write_csv(site.folder / "events.csv")
    library.items.select("item_id", "title").write_csv(site.folder / "items.csv")
    port, script = free_port("127.0.0.1", 0), blocks("../README.md", "sh")[1]
    for placeholder, value in {
        "CANDIDATE": "$(suggestry run | grep -o 'approve .*' | cut -d' ' -f2)",
        "USER": library.events["user_id"][0],
        "serve &": f"serve --port {port} & trap 'kill $!; wait' EXIT",
        ":8000": f":{port}",
    }.items():
        script = script.replace(placeholder, value)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "no_proxy": "*"}
    environment.pop("SUGGESTRY_HOME", None)
    done = subprocess.run(["bash", "-ec", script], cwd=site.folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout.splitlines()[-1])["recommendations"][0]["resource"]["title"] in library.items["title"]
    assert not re.search(r"Traceback|\w+Warning", done.stderr)


@pytest.mark.parametrize("page", [PROJECT / "README.md", *PROJECT.glob("docs/*.md")], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (file or page.name)
        assert target.exists()
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_settings_page_has_the_defaults(site):
    site.configure(blocks("settings.md", "toml")[0])
    listed, defaults = site.home.settings, Settings()
    assert listed.model_dump(exclude={"models", "clients"}) == defaults.model_dump(exclude={"models", "clients"})
    assert [each.settings for each in listed.models.values()] == [each.settings for each in defaults.models.values()]
    assert listed.clients["default"] == type(listed.clients["default"])()


@pytest.mark.slow
def test_a_model_can_be_added_by_following_the_page(released):
    (released.path / "short.py").write_text(blocks("models.md", "python")[0])
    released.configure(blocks("models.md", "toml")[0])
    report = released.run()
    assert report["status"] == "awaiting_approval"
    assert "short.finite_scores" in {check["name"] for check in report["checks"]}
