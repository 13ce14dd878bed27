"""The OpenAPI document tells the truth. The tests take their routes from it, so they cover any that is added."""

import json
import re
import subprocess
import sys
from importlib import import_module

import pytest
import schemathesis
from jsonschema_rs import Draft202012Validator
from playwright.sync_api import expect
from schemathesis.specs.openapi import checks

from serving.protocol import MAX_BODY_BYTES
from suggestry.data.kinds import KINDS
from suggestry.data.tables import ITEMS, USERS
from suggestry.storage.keys import Scope
from tests.helpers.browser import browser_page
from tests.helpers.service import in_process

CONFORMANCE = [
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]
ORIGIN = "https://news.example"


class Api:
    """Calls the service with the document's examples, and holds every answer to the document."""

    def __init__(self, site, client):
        self.site, self.client = site, client
        self.document = client.get("/schema").json()
        self.schema = schemathesis.openapi.from_dict(self.document)
        self.operations = {
            (method, path): operation
            for path, operations in self.document["paths"].items()
            for method, operation in operations.items()
        }

    def call(self, method, path, key=None, query=None, ids=None, **options):
        required = [each for each in self.operations[method, path].get("parameters", ()) if each["required"]]
        given = {each["name"]: each.get("example", "x") for each in required} | (ids or {})
        response = self.client.request(
            method,
            path.format(**given),
            params={each["name"]: given[each["name"]] for each in required if each["in"] == "query"} | (query or {}),
            headers={} if key is None else {"Authorization": f"Bearer {key}", "Origin": ORIGIN},
            **options,
        )
        self.schema[path][method].Case(path_parameters=given).validate_response(response, checks=CONFORMANCE)
        return response

    def bodies(self, method, path):
        body = self.operations[method, path].get("requestBody")
        examples = body["content"]["application/json"].get("examples", {}).values() if body else [{"value": None}]
        return [each["value"] for each in examples]

    def declaring(self, status):
        found = [route for route, operation in self.operations.items() if str(status) in operation["responses"]]
        assert found
        return found

    def browser_key(self):
        return self.site("keys", "create", "--scope", "browser", "--origin", ORIGIN).out.strip()


@pytest.fixture(scope="module")
def api(released_once, tmp_path_factory):
    site = released_once.copy(tmp_path_factory.mktemp("openapi"))
    site.configure("[browser]\nrequests_per_minute = 5")
    with in_process(site) as service:
        yield Api(site, service.client)


def test_programs_get_the_document_and_browsers_the_reference(api):
    api.schema.validate()
    for accept in ("*/*", "application/json", "application/json, text/html;q=0.5", ""):
        assert api.client.get("/schema", headers={"Accept": accept}).json() == api.document
    as_browser = {"Accept": "text/html,application/xhtml+xml,*/*;q=0.8"}
    assert api.client.get("/schema/openapi.json", headers=as_browser).json() == api.document
    page = api.client.get("/schema", headers=as_browser)
    assert page.headers["Vary"] == api.client.get("/schema").headers["Vary"] == "Accept"
    addresses = re.findall(r'(?:src|href)="(.*?)"', page.text)
    assert addresses
    assert all(address.startswith("/") and api.client.get(address).is_success for address in addresses)


def test_each_operation_is_named_for_what_it_does(api):
    names = [operation["operationId"] for operation in api.operations.values()]
    verbs = "get|list|search|post|put|patch|save|create|delete|erase|revoke|join|follow|unfollow|start|stop|adopt|undo"
    assert [name for name in names if not re.fullmatch(rf"({verbs})(_[a-z]+)+", name)] == []


def test_a_generated_client_gets_a_list_and_reports_a_click_with_the_key_that_the_reference_names(
    api, tmp_path, monkeypatch
):
    (tmp_path / "openapi.json").write_text(json.dumps(api.document))
    (tmp_path / "config.json").write_text('{"post_hooks": []}')
    options = "generate --path openapi.json --config config.json --meta none --output-path generated --fail-on-warning"
    command = [sys.executable, "-m", "openapi_python_client", *options.split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    monkeypatch.syspath_prepend(tmp_path)
    models, key = (
        import_module("generated.models"),
        api.site.key(re.findall(r"--scope (\w+)", api.document["info"]["description"])[0]),
    )
    client = import_module("generated").AuthenticatedClient("", key, raise_on_unexpected_status=True)
    client.set_httpx_client(api.client)
    monkeypatch.setitem(api.client.headers, "Authorization", f"Bearer {key}")

    def call(operation, *arguments, **options):
        return import_module(f"generated.api.{operation}").sync(*arguments, client=client, **options)

    listed = call("lists.get_recommendations", "reader-0001", limit=3)
    first = listed.recommendations[0].resource
    assert call("items.get_item", first.id).title == first.title
    click = models.PostedEvent(user_id="reader-0001", item_id=first.id, event="click", trace_token=listed.trace_token)
    assert call("events.post_events", body=[click]).accepted == 1
    call("rules.save_rule", "generated", body=models.Pin.from_dict({"action": "pin", "item_id": first.id}))
    assert call("lists.get_popular").recommendations[0].resource.id == first.id


def test_it_names_every_kind_of_event_and_every_column(api):
    assert [kind for kind in KINDS if f"`{kind}`" not in api.document["info"]["description"]] == []
    for table, path in ((ITEMS, "/v1/items/{item_id}"), (USERS, "/v1/users/{user_id}")):
        described = api.operations["put", path]["description"]
        assert {name for name in table.columns if f"`{name}`" not in described} == set(table.required)


def test_each_example_of_a_request_works(api):
    """Writes go first, so that there is something to read, and deletions last."""
    order, ids = (
        ["put", "post", "get", "patch", "delete"],
        {"token": api.call("get", "/v1/popular").json()["trace_token"]},
    )
    routes = sorted(api.operations, key=lambda route: (order.index(route[0]), -len(route[1])))
    failures = [
        (route, response.text)
        for route in routes
        for body in api.bodies(*route)
        if (response := api.call(*route, ids=ids, json=body)).is_error
    ]
    assert failures == []


def test_each_example_of_an_answer_fits_its_schema(api):
    responses = [each for operation in api.operations.values() for each in operation["responses"].values()]
    responses += api.document["components"]["responses"].values()
    shown = [each for response in responses for each in response.get("content", {}).values() if "example" in each]
    assert shown
    for each in shown:
        Draft202012Validator(each["schema"] | {"components": api.document["components"]}).validate(each["example"])


def test_each_route_needs_the_scope_that_it_states(api):
    keys = {Scope.BROWSER: api.browser_key(), Scope.READ: api.site.key("read"), Scope.WRITE: api.site.key("write")}
    for route, operation in api.operations.items():
        if "security" not in operation:
            assert route[1] in ("/health", "/ready")
            continue
        needed = Scope(operation["security"][0]["key"][0])
        assert api.call(*route, key="wrong").status_code == 401, route
        for scope, key in keys.items():
            status = api.call(*route, key=key, query={"unheard_of": 1}).status_code
            assert (status == 403) != scope.includes(needed), (route, scope)


def test_refusals_are_as_described(api):
    for route in api.declaring(400):
        assert api.call(*route, query={"unheard_of": 1}, json=next(iter(api.bodies(*route)), None)).status_code == 400
    for route in api.declaring(413):
        assert api.call(*route, content=b" " * (MAX_BODY_BYTES + 1)).status_code == 413
    api.client.delete("/v1/users/gone").raise_for_status()
    for route in api.declaring(410):
        assert api.call(*route, ids={"user_id": "gone"}, json=api.bodies(*route)[0]).status_code == 410
    key = api.browser_key()
    for route in api.declaring(429):
        assert 429 in {api.call(*route, key=key).status_code for _ in range(6)}


def test_answers_before_the_first_release_are_as_described(site):
    with in_process(site) as service:
        api = Api(site, service.client)
        statuses = {api.call(*route).status_code for route in api.operations if route[0] == "get"}
    assert {200, 503} <= statuses


@pytest.mark.slow
def test_schemathesis_finds_no_server_error_and_no_answer_that_is_not_described(released):
    with released.server("serve", probe="/ready") as client:
        options = [
            f"--checks=not_a_server_error,{','.join(check.__name__ for check in CONFORMANCE)}",
            "--seed=1",
            "--max-examples=40",
            "--phases=examples,coverage,fuzzing",
            f"--header=Authorization: Bearer {released.key('admin')}",
        ]
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{client.base_url}/schema/openapi.json", *options]
        done = subprocess.run(command, cwd=released.folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Tested: " in done.stdout
    assert '"level": "error"' not in (released.folder / "serve.log").read_text()


@pytest.mark.slow
def test_a_call_can_be_made_from_the_reference_with_no_other_host(released):
    with released.server("serve", probe="/ready") as client, browser_page() as page:
        requested, complaints = [], []
        page.on("request", lambda request: requested.append(request.url))
        page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
        page.goto(f"{client.base_url}/schema")
        page.get_by_role("heading", name="Send the trace token back").wait_for()
        page.get_by_role("button", name="Authorize", exact=True).click()
        page.locator(".auth-container input").fill(released.key("read"))
        page.get_by_role("button", name="Apply credentials").click()
        page.locator(".btn-done").click()
        page.get_by_text("A user's recommendations").click()
        page.get_by_role("button", name="Execute").click()
        answer = json.loads(page.locator(".live-responses-table .highlight-code code").inner_text())
        expect(page.locator(".request-url pre")).to_have_text(
            f"{client.base_url}/v1/users/ada/recommendations?limit=10"
        )
    assert answer["release"] == released.live()
    assert len(answer["recommendations"]) == 10
    assert all(url.startswith((f"{client.base_url}/", "data:", "blob:")) for url in requested)
    assert complaints == []
