"""An install that its user cannot write to, and an account that has no name and no folder of its own."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

from tests.helpers.site import PROJECT

pytestmark = pytest.mark.slow

NAMELESS = 61_234
COMPILE = """
import numpy as np
from suggestry.core.matrices.tallies import first_where
import numba
first_where(np.arange(3, dtype=np.int32), np.ones(3, bool), 2)
print(numba.config.CACHE_DIR)
"""


@pytest.fixture
def folder():
    """Not `tmp_path`, which other accounts cannot enter."""
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).chmod(0o755)
        shutil.copytree(PROJECT / "suggestry", folder / "lib/suggestry", ignore=shutil.ignore_patterns("__pycache__"))
        subprocess.run(["chmod", "-R", "a+rX,a-w", folder / "lib"], check=True)
        (folder / "tmp").mkdir()
        (folder / "tmp").chmod(0o1777)
        yield folder


def compile_a_kernel(folder, **variables):
    """Returns the folder that Numba was given. Root can write anywhere, so it becomes someone else."""
    if os.getuid() == 0 and not all(each.stat().st_mode & 1 for each in Path(sysconfig.get_path("purelib")).parents):
        pytest.skip("Other accounts cannot read this environment.")
    account = {"user": NAMELESS, "group": NAMELESS, "extra_groups": []} if os.getuid() == 0 else {}
    path = f"{folder / 'lib'}:{sysconfig.get_path('purelib')}"
    variables = {"PYTHONPATH": path, "TMPDIR": str(folder / "tmp"), "HOME": "/nonexistent"} | variables
    for python in (sys.executable, f"/usr/bin/python3.{sys.version_info.minor}"):  # Root's own may be out of reach.
        with suppress(PermissionError, FileNotFoundError):
            command = [python, "-c", COMPILE]
            done = subprocess.run(command, env=variables, cwd=folder, capture_output=True, text=True, **account)
            break
    else:
        pytest.skip("Other accounts cannot run this Python.")
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


def test_compiled_code_is_kept_in_a_private_temporary_folder(folder):
    cache = Path(compile_a_kernel(folder))
    assert cache.parents[1] == folder / "tmp"
    assert cache.parent.stat().st_mode & 0o077 == 0
    assert list(cache.rglob("*.nbc"))


def test_a_folder_that_others_can_write_to_is_not_used(folder):
    (planted := folder / "tmp" / f"suggestry-cache-{os.getuid() or NAMELESS}").mkdir()
    planted.chmod(0o777)
    assert Path(compile_a_kernel(folder)).parent != planted
    assert list((folder / "tmp").rglob("*")) == [planted]


def test_an_account_with_a_cache_folder_uses_that(folder):
    assert compile_a_kernel(folder, XDG_CACHE_HOME=str(folder / "tmp" / "own")) == ""
    assert list((folder / "tmp" / "own").rglob("*.nbc"))
