"""The manual's examples work, its links lead somewhere, and its generated pages are current."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from cli.main import app
from docs import generate
from tests.helpers.browser import browser_page
from tests.helpers.manual import blocks
from tests.helpers.site import PROJECT, eventually
from tests.helpers.website import website

PAGES = [PROJECT / "README.md", PROJECT / "CHANGELOG.md", *sorted(PROJECT.glob("docs/**/*.md"))]
AGENT = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"


def type_in(site, script, replacements=None):
    """Run a block of the guide in a shell, with its placeholders and ports replaced."""
    for old, new in (replacements or {}).items():
        script = script.replace(old, new)
    environment = site.environment | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "no_proxy": "*"}
    done = subprocess.run(["bash", "-ec", script], cwd=site.folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert not re.search(r"Traceback|\w+Warning", done.stderr)
    return done.stdout


@pytest.mark.slow
def test_the_guide_leads_from_its_sample_files_to_a_widget_that_follows_a_rule(site):
    """`test_first_day_in_browser` starts from `init`, and `test_install` runs the demo."""
    for name, content in zip(["items.csv", "events.csv"], blocks("guide/2-own-data.md", "csv"), strict=True):
        site.file(content, name)
    build, approve, ask, *_ = blocks("guide/2-own-data.md", "sh")
    candidate = re.search(r"suggestry approve (\w+)", type_in(site, build))[1]
    type_in(site, approve, {"CANDIDATE": candidate})

    with site.server("serve", probe="/ready") as api, website() as web, browser_page() as tab:
        ports = {":8000": f":{api.base_url.port}", "http://127.0.0.1:8080": web.origin}
        listed = json.loads(type_in(site, ask, ports))["recommendations"]
        assert {each["resource"]["id"] for each in listed} == {"honey", "roses", "bread", "ponds", "quiz"}

        type_in(site, blocks("guide/4-widget.md", "sh")[0], ports)
        web.pages["/"] = (site.folder / "page/index.html").read_text()
        page = tab.context.browser.new_page(user_agent=AGENT)
        page.route("https://example.org/**", lambda route: route.fulfill(body="An article"))
        page.goto(web.origin)
        links = page.locator("suggestry-list[state=ready]").get_by_role("link")
        links.first.wait_for(timeout=90_000)
        assert links.count() == 4
        links.filter(has_not_text="quiz").first.click()
        eventually(lambda: site("report", "--json").json["total"]["clicks"] == 1, seconds=60)

        type_in(site, blocks("guide/5-steering.md", "sh")[1])
        page.goto(web.origin)
        links.first.wait_for(timeout=90_000)
        assert not any("quiz" in text for text in links.all_inner_texts())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(PROJECT)))
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (file or page.name)
        assert target.exists()
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_generated_pages_are_current():
    stale = [path.name for path, text in generate.pages().items() if path.read_text("utf-8") != text]
    assert not stale, "Run `python -m docs.generate`, and commit the result."


def test_the_examples_use_only_commands_and_options_that_exist():
    scripts = "".join(block for page in PAGES for block in blocks(page, "sh")).replace("\\\n", "")
    for line in re.findall(r"^suggestry (\w.*)", scripts, re.MULTILINE):
        command, words = typer.main.get_command(app), line.split()
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        known = {option for each in command.params for option in each.opts}
        assert {word for word in words if word.startswith("--")} <= known, line


def test_the_examples_of_settings_are_valid(site):
    """The examples in the two pages that are left out need files of their own, and have their own tests."""
    for page in PAGES:
        for block in blocks(page, "toml") if page.name not in ("models.md", "streams.md") else ():
            site.configure(block)
            assert site.home.settings.model_fields_set


@pytest.mark.slow
def test_a_model_can_be_added_by_following_the_page(released):
    (released.path / "short.py").write_text(blocks("reference/models.md", "python")[0])
    released.configure(blocks("reference/models.md", "toml")[0])
    report = released.run()
    assert report["status"] == "awaiting_approval"
    assert "short.finite_scores" in {check["name"] for check in report["checks"]}
