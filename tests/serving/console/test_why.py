"""The page that says why a reader got an item."""

import re
from html import unescape

import pytest

from suggestry.privacy.requests import request_erasure
from suggestry.storage.eventlog.traces import ServedEntry, Trace, Tracer, encode_served
from tests.helpers.console import signed_in
from tests.helpers.service import in_process
from tests.helpers.site import eventually

READER = "reader-0001"


@pytest.fixture
def service(waiting):
    with in_process(waiting) as service:
        admin = signed_in(service, waiting.key("admin"))

        def why(**asked):
            """The page's words."""
            page = admin.get("/console/why", **asked).raise_for_status().text
            assert "<script" not in page
            return " ".join(unescape(re.sub(r"<[^>]*>", " ", page)).split())

        service.why = why
        yield service


def serve(service, **query):
    listed = service.get(f"users/{READER}/recommendations", **query)
    service.get(f"traces/{listed['trace_token']}")  # Which waits for the trace.
    return listed


def test_an_item_is_traced_to_the_rule_as_it_stood_and_to_the_approver_of_its_release(service, waiting):
    before = serve(service, client="home")
    item, reason = before["recommendations"][0]["resource"]["id"], before["recommendations"][0]["reason"]
    page = service.why(reader=READER, item=item)
    served, _, now = page.partition("The sources that propose it now")
    for words in (reason["text"], f"Source {reason['source']}", "None pinned or boosted it", f"{waiting.first} Live"):
        assert words in served
    assert reason["source"] in now

    waiting("approve", waiting.second, "--by", "Ada", "--why", "<script>Sound</script>")
    eventually(lambda: service.get("popular")["release"] == waiting.second, seconds=30)
    service.now += 60
    service.set("rules", "lead", action="pin", item_id=item, position=2)
    serve(service, client="home")
    service.now += 60
    service.set("rules", "lead", action="pin", item_id=item, position=5)
    service.post(READER, [item])
    page = service.why(reader=READER, item=item)
    for words in ("lead pins it at position 2", "Approved by Ada", "<script>Sound", reason["text"], "None may."):
        assert words in page
    earlier = service.why(item=item, trace=before["trace_token"])
    assert f"{waiting.first} No longer live" in earlier
    assert "Ada" not in earlier


def test_what_was_not_served_or_has_been_erased_is_not_found(service, waiting):
    tracer, served = Tracer(waiting.home.state), encode_served([ServedEntry("x", "stream", "Just so", "mine")])
    tracer.record(Trace(tracer.new_id(service.now), "bo", None, None, "visit", waiting.first, False, 1, served, "bold"))
    tracer.flush()
    assert "mine , which was the variant\N{RIGHT SINGLE QUOTATION MARK}s own. Variant bold" in service.why(
        reader="bo", item="x"
    )

    listed = serve(service)
    token, first = listed["trace_token"], listed["recommendations"][0]
    item = first["resource"]["id"]
    assert first["resource"]["title"] in service.why(reader=READER)
    assert "As it was served" in service.why(reader=READER, item=first["resource"]["title"].upper())
    assert "No article has that address" in service.why(reader=READER, item="%\0")
    assert "Give a reader" in service.why(item=item)
    for asked in (
        {"reader": "<script>\0" * 500, "item": item},
        {"reader": "bo", "trace": token},
        {"trace": "not a tökèn"},
    ):
        assert "No such list" in service.why(**asked)
    with waiting.home.state.write() as db:
        request_erasure(db, READER)
    assert "No such list" in service.why(reader=READER)
    anonymous = service.why(trace=token, item=item)
    assert "Reader Anonymous" in anonymous
    assert first["reason"]["text"] not in anonymous
