"""The manual's examples work, and its defaults are the defaults."""

import re

from suggestry.settings import Settings
from tests.site import PROJECT


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (PROJECT / "docs" / page).read_text(), re.DOTALL)


def test_the_settings_page_has_the_defaults(site):
    site.configure(blocks("settings.md", "toml")[0])
    listed, defaults = site.home.settings, Settings()
    assert listed.model_dump(exclude={"models", "clients"}) == defaults.model_dump(exclude={"models", "clients"})
    assert [each.settings for each in listed.models.values()] == [each.settings for each in defaults.models.values()]
    assert listed.clients["default"] == type(listed.clients["default"])()


def test_a_model_can_be_added_by_following_the_page(released):
    (released.path / "short.py").write_text(blocks("models.md", "python")[0])
    released.configure(blocks("models.md", "toml")[0])
    report = released.run()
    assert report["status"] == "awaiting_approval"
    assert "short.finite_scores" in {check["name"] for check in report["checks"]}
