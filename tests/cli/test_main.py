from importlib.metadata import version

import pytest


def test_version(site):
    assert site("--version").out == f"suggestry {version('suggestry')}\n"


@pytest.mark.parametrize(
    "command",
    [
        "report",
        "sql FROM",
        "plan",
        "review",
        "releases",
        "imports",
        "keys list",
        "rules list",
        "link --admin",
        "erase a",
    ],
)
def test_a_mistyped_home_is_named_and_not_made(site, command):
    assert f"There is no site in {site.path}" in site(*command.split(), status=1).err
    assert not site.path.exists()


def test_a_folder_that_is_no_home_is_left_as_it_is(site):
    site.path.mkdir()
    site.path.chmod(0o755)
    assert "There is no site" in site("report", "--json", status=1).json["error"]
    assert (list(site.path.iterdir()), site.path.stat().st_mode & 0o777) == ([], 0o755)


def test_help_needs_no_home_and_a_first_key_makes_one(site):
    assert "--json" in site("releases", "--help").out
    site.key("read")
    assert len(site("keys", "list", "--json").json["keys"]) == 1
