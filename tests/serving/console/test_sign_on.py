"""Single sign-on, with a test client at the proxy's address."""

from litestar.testing import TestClient

from serving.app import create_app
from serving.proxies import BehindProxies
from tests.helpers.console import Console
from tests.helpers.readers import attributes

SETTINGS = """
[sign_on]
proxies = ["10.0.0.4/31"]
admins = ["Ada@example.org"]
editors = { "*@daily.example" = "daily-*" }
"""


def test_the_console_takes_the_person_from_the_named_proxy_alone(released):
    app, peer = BehindProxies(create_app(released.home)), ["10.0.0.5"]

    async def from_peer(scope, receive, send):
        await app(scope | {"client": (peer[0], 1)}, receive, send)

    with TestClient(from_peer) as client:

        def status(person, path="/console", **headers):
            return client.get(path, headers={"X-Forwarded-Email": person} | headers, follow_redirects=False).status_code

        assert status("ada@example.org") == 401
        released.configure(SETTINGS)
        assert [status(each) for each in ("ada@example.org", "bo@daily.example", "cy@example.org")] == [200, 403, 401]
        portal = "/portal?reader=reader-0001"
        assert [status(each, portal) for each in ("ada@example.org", "bo@daily.example")] == [200, 401]
        assert status("ada@example.org", "/v1/rules") == 401
        assert client.get("/console", headers=[("X-Forwarded-Email", "ada@example.org")] * 2).status_code == 401
        for peer[0] in ("10.0.0.6", "127.0.0.1"):
            assert status("ada@example.org", **{"X-Forwarded-For": "10.0.0.5"}) == 401

        peer[0], client.headers["X-Forwarded-Email"] = "10.0.0.5", "bo@daily.example"
        released("rules", "set", "lead", "pin", "--item-id", "1", "--client", "daily-home")
        editor = Console(client, attributes(client.get("/console/rules"), 'name="csrf_token" value')[0])
        assert Console(client, "stale").post("/console/rules/delete", id="lead").status_code == 403
        editor.post("/console/rules/delete", id="lead").raise_for_status()

        for scope, expected in (("editor", 403), ("admin", 200)):
            client.post("/sign-in", data={"key": released.key(scope)}).raise_for_status()
            assert status("bo@daily.example") == expected
        assert "bo@daily.example" in client.get("/console").text
    assert released("rules", "history", "lead", "--json").json["changes"][0]["who"] == "bo@daily.example"
