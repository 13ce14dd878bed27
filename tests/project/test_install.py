"""The demo, installed outside the checkout and started from a folder that has the user's own `assets/`."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys

import httpx
import psutil
import pytest

from tests.helpers.site import PROJECT, eventually

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("uv"), reason="There is no uv on the PATH.")]


def execute(*command, cwd=PROJECT):
    return subprocess.run(list(map(str, command)), cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def install(requirement, folder):
    """The project alone goes into a new environment. Its dependencies are those of this one, so nothing is fetched."""
    execute("uv", "venv", "--quiet", "--python", sys.executable, folder / "env")
    execute("uv", "pip", "install", "--quiet", "--offline", "--no-deps", "--python", folder / "env", requirement)
    (packages,) = (folder / "env").glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(next(path for path in sys.path if path.endswith("site-packages")))
    (folder / "work" / "assets").mkdir(parents=True)
    for name in ("assets/__init__.py", "resources.py", "definitions.py", "cli.py"):
        (folder / "work" / name).write_text("raise SystemExit('Imported from the working folder.')")
    return folder / "env" / "bin" / "suggestry"


def test_the_demo_serves_from_a_wheel_and_stops_on_ctrl_c(tmp_path):
    execute("uv", "build", "--quiet", "--offline", "--wheel", "--out-dir", tmp_path)
    command = [install(next(tmp_path.glob("*.whl")), tmp_path), "demo", "--home", tmp_path / "demo"]
    output = tmp_path / "output.txt"
    with (
        output.open("w") as file,
        subprocess.Popen(command, cwd=tmp_path / "work", stdout=file, stderr=file, start_new_session=True) as demo,
    ):
        try:
            eventually(lambda: "Ctrl-C" in output.read_text() or demo.poll() is not None, seconds=400)
            printed, family = output.read_text(), psutil.Process(demo.pid).children(recursive=True)
            _, _, header, url = shlex.split(re.search(r"curl .*", printed)[0])
            served = httpx.get(url, headers=[header.split(": ")]).json()
            assert served["recommendations"][0]["resource"]["title"]
            with httpx.Client(follow_redirects=True, trust_env=False) as browser:
                console = browser.get(re.search(r"http\S+/sign-in/\S+", printed)[0], timeout=60)
                assert (console.url.path, "Synthetic traffic" in console.text) == ("/console", True)
                assert "synthetic-home" in browser.get(console.url.join("/console/experiments"), timeout=60).text
                assert browser.get(console.url.join("/static/console.css")).is_success
            assert "awaits approval" in httpx.get(re.search(r"http\S+/review/\w+", printed)[0], timeout=60).text
            query = {"query": "{ assetNodes { id } }"}
            graph = httpx.post(re.search(r"(http\S+)/review/", printed)[1] + "/graphql", json=query, timeout=60)
            assert "published_release" in graph.text
        finally:
            os.killpg(demo.pid, signal.SIGINT)
    assert demo.returncode == 0
    assert "Traceback" not in output.read_text()
    eventually(lambda: not any(each.is_running() and each.status() != "zombie" for each in family), seconds=30)


def test_the_demo_runs_from_a_git_url_and_can_be_built_again(tmp_path):
    command = install(f"git+{PROJECT.as_uri()}", tmp_path)
    assert "awaits approval" in execute(
        command, "demo", "--no-serve", "--home", tmp_path / "demo", cwd=tmp_path / "work"
    )
    # This build takes in the simulated readers' clicks.
    assert "awaits approval" in execute("env", f"SUGGESTRY_HOME={tmp_path / 'demo'}", command, "run")
