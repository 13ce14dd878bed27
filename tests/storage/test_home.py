"""Who can read a home."""

import stat

import pytest


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize(("before", "after"), [(0o755, 0o700), (0o777, 0o700), (0o2775, 0o2770)], ids=oct)
def test_a_home_that_others_can_read_is_closed_whether_new_or_in_use(site, before, after):
    site.path.mkdir()
    for _ in ("new", "in use"):
        site.path.chmod(before)
        site("keys", "create", "--scope", "read")
        assert mode(site.path) == after


def test_everybodys_folder_is_refused_and_left_as_it_is(site):
    site.path.mkdir()
    site.path.chmod(0o1777)
    assert "Other users can read" in site("keys", "create", "--scope", "read", status=1).err
    assert (mode(site.path), list(site.path.iterdir())) == (0o1777, [])
