"""`up`, which runs `serve` and `ui` together."""

import socket
import time
from contextlib import closing
from http.client import HTTPConnection

import httpx
import psutil
import pytest

from cli.processes import free_port
from tests.helpers.site import eventually


def test_a_port_that_is_taken_is_named_before_anything_starts(site):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        options = ("--port", free_port("127.0.0.1", 0), "--ui-port", taken.getsockname()[1])
        assert "another --ui-port" in site("up", *options, status=1).err


@pytest.mark.slow
def test_up_runs_both_outlives_the_ui_and_leaves_nothing_behind(site, webhook):
    site.configure(webhook.setting)
    ui_port = free_port("127.0.0.1", 0)
    with (
        site.server("up", "--ui-port", ui_port) as api,
        closing(HTTPConnection("127.0.0.1", api.base_url.port)) as idle,
    ):

        def running(word):
            return [each for each in psutil.Process(api.process.pid).children(True) if word in each.cmdline()]

        def ui_answers():
            return httpx.get(f"http://127.0.0.1:{ui_port}/server_info", trust_env=False).is_success

        idle.request("GET", "/health")
        idle.getresponse().read()
        uvicorn_would_have_closed = time.monotonic() + 6

        eventually(ui_answers, seconds=180)
        assert running("dagster._daemon")
        running("ui")[0].terminate()
        assert "The Dagster UI stopped" in eventually(lambda: webhook.texts, seconds=90)[0]
        eventually(ui_answers, seconds=180)

        time.sleep(max(uvicorn_would_have_closed - time.monotonic(), 0))
        idle.request("GET", "/health")
        assert idle.getresponse().read()

        family = psutil.Process(api.process.pid).children(True)
        api.process.terminate()
        assert api.process.wait(70) == 0
    eventually(lambda: not any(each.is_running() and each.status() != "zombie" for each in family), seconds=60)


@pytest.mark.slow
def test_up_fails_if_the_service_does(site):
    site.configure('[streams.queries]\ntaste = "missing.toml"')
    ports = ("--port", free_port("127.0.0.1", 0), "--ui-port", free_port("127.0.0.1", 0))
    refusal = site.in_new_process("up", *ports, status=1).err
    assert "missing.toml" in refusal
    assert "The service stopped with status 1" in refusal
