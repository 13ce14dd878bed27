"""Which requests reach the Dagster UI."""

import asyncio

import httpx
import pytest
from starlette.responses import Response

from cli.origins import OwnOriginOnly
from suggestry.storage.notices import NoticeSettings

PROXY = "https://pipeline.example.org:8443"
LINK = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}


def reaches(request_line, headers, **settings):
    guarded = OwnOriginOnly(Response(), "build-host", NoticeSettings(**settings))
    client = httpx.AsyncClient(transport=httpx.ASGITransport(guarded), base_url="http://127.0.0.1:3001")
    return asyncio.run(client.request(*request_line.split(), headers=headers)).is_success


@pytest.mark.parametrize("host", ["127.0.0.1:3001", "localhost:9000", "[::1]:3001", "Build-Host:3001"])
def test_the_uis_own_pages_scripts_and_links_to_it_are_answered(host):
    assert reaches("POST /graphql?op=Runs", {"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"})
    assert reaches("POST /graphql", {"Host": host})
    assert reaches("GET /review/abc", {"Host": host} | LINK)


@pytest.mark.parametrize("host", ["pipeline.example.org", "pipeline.example.org:8443", "127.0.0.1:3001"])
def test_a_proxy_is_answered_once_it_is_named(host):
    assert reaches("POST /graphql", {"Host": host, "Origin": PROXY}, ui_url=PROXY + "/")
    assert not reaches("POST /graphql", {"Host": host, "Origin": PROXY})
    assert not reaches("POST /graphql", {"Host": host, "Origin": "http://pipeline.example.org"}, ui_url=PROXY)


@pytest.mark.parametrize(
    ("request_line", "headers"),
    [
        ("POST /graphql", {"Origin": "https://other.example"}),
        ("POST /graphql", {"Origin": "http://127.0.0.1:3000"}),
        ("POST /graphql", {"Origin": "null"}),
        ("POST /graphql", {"Origin": "http://[:x"}),
        ("POST /graphql", {"Host": "other.example", "Origin": "http://other.example"}),
        ("GET /review/abc", {"Host": "other.example"}),
        ("GET /review/abc", {"Host": ""}),
        ("GET /review/abc", {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"}),
        ("GET /graphql?query=mutation", LINK),
        ("GET /graphql?query=mutation", {}),
    ],
)
def test_other_sites_are_refused(request_line, headers):
    assert not reaches(request_line, headers)
