"""The portal and the newsfeed over HTTP: who may see and do what."""

import hashlib
import time
from contextlib import ExitStack
from urllib.parse import quote

import pytest
from itsdangerous import URLSafeSerializer
from sqlalchemy import select

from suggestry.delivery.portal.links import Links
from suggestry.delivery.portal.tokens import Showing, stored_secret
from suggestry.storage.schema import traces
from tests.helpers.readers import attributes, events, key, report, served
from tests.helpers.site import eventually

DAY = 86_400
PAGES = ("/portal", "/newsfeed", "/notifications", "/saved", "/following")


@pytest.fixture(scope="module")
def service(released_once, tmp_path_factory):
    with served(released_once.copy(tmp_path_factory.mktemp("pages"))) as service:
        yield service


@pytest.fixture
def visit(service):
    """A new visitor, who has followed the link that `suggestry link` prints for these arguments."""
    with ExitStack() as stack:

        def visit(*arguments):
            visitor = stack.enter_context(service.visitor())
            if arguments:
                assert visitor.get(service.link(*arguments)).status_code == 303
            return visitor

        yield visit


def page_with(service, visit, word, **item):
    """The newsfeed of a new reader whose one interest only this item matches, and that item's tracked link."""
    service.put(f"/v1/items/{word}", tags=[word], **item)
    service.put(f"/v1/users/{word}", interests=[word])
    page = visit(word).get("/newsfeed")
    card = next(each for each in page.text.split("<article")[1:] if f"<li>{word}</li>" in each)
    return page, next(href for href in attributes(page, "href") if href.startswith("/read/") and href in card)


@pytest.mark.parametrize("path", ["/portal", "/newsfeed?reader=reader-0001", "/saved", "/following", "/notifications"])
def test_a_stranger_is_asked_to_sign_in(visit, path):
    page = visit().get(path)
    assert (page.status_code, attributes(page, "action")) == (401, ["/sign-in"])


def test_a_link_opens_one_readers_pages_and_no_others(service, visit):
    visitor = visit()
    entered = visitor.get(service.link("reader-0001", "--newsfeed"))
    assert entered.headers["location"] == "/newsfeed"
    assert {"httponly", "samesite=lax"} <= set(entered.headers["set-cookie"].lower().split("; "))
    assert visitor.get("/newsfeed").text.count("<article") == 10
    assert {visitor.get(f"{path}?reader=reader-0002").status_code for path in (*PAGES, "/readers")} == {403}
    as_a_key = {"Authorization": f"Bearer {visitor.cookies['suggestry_pass']}"}
    assert visitor.get("/v1/popular", headers=as_a_key).status_code == 401


def test_a_link_that_is_old_cut_short_or_for_another_purpose_signs_nobody_in(service, visit):
    links, old = Links.of(service.site.home), Links.of(service.site.home, lambda: time.time() - 31 * DAY)
    for link, message in [
        (old.to_portal("reader-0001"), "has expired"),
        (old.for_admin(), "has expired"),
        (links.to_portal("reader-0001")[:-5], "not valid"),
        (links.for_reader("reader-0001").unsubscribe.replace("/unsubscribe/", "/sign-in/"), "not valid"),
    ]:
        visitor = visit()
        refusal = visitor.get(link)
        assert (refusal.status_code, message in refusal.text, len(visitor.cookies)) == (403, True, 0)
        visitor.cookies["suggestry_pass"] = link.rpartition("/")[2]
        assert visitor.get("/portal").status_code == 401


def test_an_admin_picks_any_reader(visit):
    admin = visit("--admin")
    assert {admin.get(path).headers["location"] for path in PAGES} == {"/readers"}
    offered = [href for href in attributes(admin.get("/readers?q=reader-001"), "href") if "=reader-001" in href]
    assert offered[:10] == [f"/portal?reader=reader-001{digit}" for digit in range(10)]
    page = admin.get(offered[3])
    assert "<b>reader-0013</b>" in page.text


def test_an_admins_look_changes_nothing(service, visit):
    def traced():
        with service.site.home.state.read() as db:
            return set(db.scalars(select(traces.c.user_id)))

    admin, before = visit("--admin"), service.api.get("/v1/users/reader-0014/recommendations?client=x").json()
    assert {admin.get(f"{path}?reader=reader-0015").status_code for path in PAGES} == {200}
    page = admin.get("/newsfeed?reader=reader-0015")
    card, form = attributes(page, "data-showing")[1], {"csrf_token": attributes(page, "data-csrf-token")[0]}
    form |= {"reader": "reader-0015", "add": "spam", "follow": "reader-0001"}
    posts = [admin.post(path, data=form) for path in ("/portal/interests", "/newsfeed/follows")]
    assert [each.status_code for each in (report(admin, page, "save", card), *posts)] == [403] * 3
    own = Links.of(service.site.home).for_reader("reader-0015")
    mailed = own.to_item(Showing("reader-0015", before["trace_token"], "email", None, "paper"))
    service.put("/v1/items/paper", title="A paper")
    for visitor, link in [(admin, f"/read/{card}"), (visit(), f"/read/{card}"), (admin, mailed)]:
        assert (visitor.get(link).status_code, visitor.post(link).status_code) == (200, 204)
    visit("reader-0016").get("/portal")
    eventually(lambda: "reader-0016" in traced(), seconds=20)
    assert "reader-0015" not in traced()
    assert not events(service.site, "reader-0015")


@pytest.mark.parametrize(("user_id", "how"), [("ada", "command"), ("bo", "api"), ("cy", "erasure")])
def test_every_link_of_a_reader_ends_with_revocation_or_erasure(service, visit, user_id, how):
    visitor, other = visit(user_id), visit("reader-0017")
    page, own = visitor.get("/portal"), Links.of(service.site.home).for_reader(user_id)
    card, path = attributes(page, "data-showing")[1], f"/v1/users/{user_id}"
    links = [own.portal, own.portal_from_mail, own.unsubscribe, f"/read/{card}"]
    assert not any(visit().get(link).is_error for link in links)
    service.put(path, interests=["bees"])
    if how == "command":
        service.site("link", user_id, "--revoke")
    else:
        service.api.delete(path + "/links" * (how == "api")).raise_for_status()

    assert {visit().request(method, link).status_code for link in links for method in ("GET", "POST")} == {403}
    assert visit().post(own.unsubscribe.replace("/unsubscribe/", "/resubscribe/")).status_code == 403
    assert (visitor.get("/portal").status_code, report(visitor, page, "save", card).status_code) == (401, 401)
    assert other.get("/portal").status_code == 200
    if how == "erasure":
        assert service.api.post(path + "/links").status_code == 410
        assert "erased" in service.site("link", user_id, status=1).err
    else:
        again = visit(user_id)
        card = attributes(again.get("/portal"), "data-showing")[1]
        assert again.get(f"/read/{card}").status_code == 303


def test_links_in_the_first_format_hold_until_they_are_revoked(service, visit, library):
    secret = stored_secret(service.site.home.state)
    signer, expires = URLSafeSerializer(secret, signer_kwargs={"digest_method": hashlib.sha256}), time.time() + DAY
    showing = ["di", "AAAAAAAAAAA", "email", None, library.items["item_id"][0]]
    links = [
        f"/sign-in/{signer.dumps([expires, 'di', None], salt='Pass')}",
        f"/unsubscribe/{signer.dumps([expires, 'di'], salt='Subscription')}",
        f"/read/{signer.dumps([expires, *showing], salt='Showing')}",
    ]
    assert [visit().get(link).status_code for link in links] == [303, 200, 200]
    for _ in range(2):  # The site has nothing about di, whose links end all the same.
        assert "knows no reader 'di'" in service.site("link", "di", "--revoke", status=1).err
    assert [visit().get(link).status_code for link in links] == [403] * 3


def test_an_admin_key_signs_in_until_it_is_revoked(service, visit):
    admin, admin_key = visit(), key(service.site, "admin")
    assert admin.post("/sign-in", data={"key": key(service.site, "read")}).status_code == 403
    assert admin.post("/sign-in", data={"key": admin_key}, headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403
    assert admin_key not in admin.post("/sign-in", data={"key": admin_key}).headers["set-cookie"]
    assert admin.get("/readers").status_code == 200
    service.site("keys", "revoke", admin_key)
    assert admin.get("/readers").status_code == 401


@pytest.mark.parametrize(("who", "path"), [("reader-0001", "/portal"), ("--admin", "/console/rules")])
def test_signing_out_ends_one_session_and_every_copy_of_its_cookie(service, visit, who, path):
    link, visitor, elsewhere, thief = service.link(who), visit(), visit(), visit()
    for each in (visitor, elsewhere):
        each.get(link)
    csrf_token = attributes(visitor.get(path), 'name="csrf_token" value')[0]
    thief.cookies["suggestry_pass"] = cookie = visitor.cookies["suggestry_pass"]
    visitor.get(link)  # As in a second tab.
    assert [visitor.post("/sign-out", data={"csrf_token": csrf_token}).status_code for _ in range(2)] == [303] * 2
    assert [each.get(path).status_code for each in (visitor, thief, elsewhere)] == [401, 401, 200]
    assert thief.get(f"/sign-in/{cookie}").status_code == 403


def test_a_back_end_gets_a_readers_links_with_a_write_key(service, visit):
    visitor, user_id = visit(), "10.1/a b#é"
    path = f"/v1/users/{quote(user_id, safe='')}/links"
    read, write = ({"Authorization": f"Bearer {key(service.site, scope)}"} for scope in ("read", "write"))
    assert [visitor.post(path, headers=headers).status_code for headers in ({}, read)] == [401, 403]
    assert visitor.post("/v1/users/%20/links", headers=write).status_code == 400
    links = visitor.post(path, headers=write).json()
    assert links["expires_in"] == 30 * DAY
    assert f"<h2>{user_id}</h2>" in visitor.get(links["newsfeed"], follow_redirects=True).text


@pytest.mark.parametrize("arguments", [(), ("reader-0001", "--admin"), ("--admin", "--newsfeed")])
def test_a_link_is_for_a_reader_or_an_admin(site, arguments):
    site.configure("")
    assert "--admin alone" in site("link", *arguments, status=2).err


def test_a_report_counts_once_and_leads_to_its_trace(service, visit):
    visitor = visit("reader-0003")
    page = visitor.get("/portal", headers={"User-Agent": "Mozilla/5.0 (iPhone) Mobile"})
    for _ in range(2):
        assert report(visitor, page, "dismiss", attributes(page, "data-showing")[2]).status_code == 204
    (event,) = events(service.site, "reader-0003")
    trace = service.api.get(f"/v1/traces/{event.trace_token}").json()
    assert (event.client, event.device) == (trace["client"], trace["device"]) == ("portal", "mobile")
    assert (event.event, event.item_id, event.position) == ("dismiss", trace["served"][1]["item_id"], 2)


def test_a_change_of_mind_within_one_list_is_kept(service, visit):
    visitor = visit("reader-0031")
    page = visitor.get("/portal")
    changes = ["save", "dismiss", "undismiss", "dismiss", "undismiss", "remove", "save"]
    for event in changes:
        for _ in range(2):
            report(visitor, page, event, attributes(page, "data-showing")[1]).raise_for_status()
    assert [each.event for each in events(service.site, "reader-0031")] == changes


def test_a_write_with_an_unknown_parameter_does_nothing(service):
    assert service.api.delete("/v1/users/reader-0032?dry_run=true").status_code == 400
    assert service.api.post("/v1/users/reader-0032/links").status_code == 200


def test_a_post_needs_the_sessions_own_page(service, visit):
    visitor, other = visit("reader-0004"), visit("reader-0005")
    page, others_page = visitor.get("/portal"), other.get("/portal")
    whole_list, card, *_ = attributes(page, "data-showing")
    csrf_token = attributes(page, "data-csrf-token")[0]
    refusals = [
        report(visitor, page, "save", card, csrf_token="é"),
        report(visitor, others_page, "save", card),
        report(other, others_page, "save", card),
        visitor.post("/portal/interests", data={"add": "spam"}),
        visitor.post("/portal/interests", data={"add": "spam", "csrf_token": csrf_token, "reader": "reader-0005"}),
        visitor.post("/sign-out"),
    ]
    assert [each.status_code for each in refusals] == [403] * len(refusals)
    mistakes = [report(visitor, page, "rate", card), report(visitor, page, "save", whole_list)]
    assert [each.status_code for each in [*mistakes, visitor.get("/portal?cursor=x")]] == [400] * 3
    assert not events(service.site, "reader-0004")


@pytest.mark.parametrize("kind", ["application/json", "application/x-www-form-urlencoded", "multipart/form-data"])
def test_a_garbled_post_is_refused(visit, kind):
    visitor = visit("reader-0004")
    for path in ("/sign-in", "/sign-out", "/portal/interests", "/portal/events", "/unsubscribe/é.%ff"):
        assert visitor.post(path, content=b"key=\xff%ff&[", headers={"Content-Type": kind}).is_client_error, path


def test_interests_are_edited_and_followed_at_once(service, visit, library):
    visitor, topic = visit("newcomer"), library.items["tags"][0][0]
    csrf_token = attributes(visitor.get("/portal"), "data-csrf-token")[0]

    def edit(**form):
        return visitor.post("/portal/interests", data={"csrf_token": csrf_token, **form}, follow_redirects=True)

    assert f"Matches your interest in “{topic}”" in edit(add=f" {topic} ").text
    again = edit(add=topic.upper())
    assert (attributes(again, 'name="remove" value'), "is already one of" in again.text) == ([topic], True)
    assert attributes(edit(add="<b></b>"), 'name="remove" value') == [topic]
    assert "up to 100 characters" in edit(add="x" * 101).text
    assert "Matches your interest" not in edit(remove=topic).text


def test_an_interest_whose_articles_are_all_read_says_so(service, visit):
    service.put("/v1/items/potoroo", title="Potoroos", tags=["potoroo"])
    service.put("/v1/users/fay", interests=["potoroo"])
    visitor = visit("fay")
    assert "nothing new on" not in visitor.get("/portal").text
    service.api.post("/v1/events", json=[{"user_id": "fay", "item_id": "potoroo", "event": "view"}]).raise_for_status()
    assert "nothing new on “<bdi>potoroo</bdi>”" in visitor.get("/portal").text


def test_saved_articles_come_in_pages_that_skip_none_after_a_removal(service, visit):
    visitor, urls = visit("gus"), []
    assert "saved nothing yet" in visitor.get("/saved").text
    for number in range(30):
        service.put(f"/v1/items/kept{number}", url=(url := f"https://example.org/kept{number}"))
        urls.insert(0, url)
    saves = [{"user_id": "gus", "item_id": f"kept{number}", "timestamp": 1.7e9 + number} for number in range(30)]
    service.api.post("/v1/events", json=saves).raise_for_status()
    service.api.patch("/v1/items/kept0", json={"hidden": True})
    first = visitor.get("/saved")
    report(visitor, first, "remove", attributes(first, "data-showing")[1]).raise_for_status()
    second = visitor.get(next(href for href in attributes(first, "href") if "cursor=" in href))
    assert attributes(first, "data-share") + attributes(second, "data-share") == urls[:-1]
    assert attributes(visitor.get("/saved"), "data-share") == urls[1:25]
    assert visitor.get("/saved?cursor=x").status_code == 400


def test_everyone_followed_is_listed_and_can_be_unfollowed_without_scripts(service, visit):
    visitor, names = visit("hal"), [f"friend <{number:02}>" for number in range(35)]
    first = visitor.get("/following")
    assert "You follow nobody yet" in first.text
    form = {"csrf_token": attributes(first, "data-csrf-token")[0]}
    for name in names:
        assert "You now follow <bdi>friend &lt;" in visitor.post("/newsfeed/follows", data=form | {"follow": name}).text
    first = visitor.get("/following")
    assert "You no longer follow" in visitor.post("/newsfeed/follows", data=form | {"unfollow": names[0]}).text
    second = visitor.get(next(href for href in attributes(first, "href") if "cursor=" in href))
    listed = 'class="change" name="unfollow" value'
    assert attributes(first, listed) + attributes(second, listed) == names
    assert attributes(visitor.get("/following"), listed) == names[1:31]


def test_an_expired_link_reaches_its_article_and_records_nothing(service, visit):
    service.put("/v1/items/old", title="Old", url="https://example.org/old")
    token = service.api.get("/v1/users/ida/recommendations").json()["trace_token"]
    last_year = Links.of(service.site.home, lambda: time.time() - 400 * DAY).for_reader("ida")
    link, visitor = last_year.to_item(Showing("ida", token, "email", None, "old")), visit("ida")
    assert "https://example.org/old" in attributes(visit().get(link), "href")
    assert visit().post(link).status_code == 204
    assert report(visitor, visitor.get("/portal"), "save", link.rpartition("/")[2]).status_code == 403
    assert not events(service.site, "ida")
    eventually(lambda: service.api.delete("/v1/users/ida/links").status_code == 204, seconds=20)  # Known by her trace.
    assert visit().get(link).status_code == 403


def test_revoking_an_unknown_id_ends_its_links_and_says_that_it_is_unknown(service, visit):
    link = service.api.post("/v1/users/mistyped/links").json()["portal"]
    refused = service.api.delete("/v1/users/mistyped/links")
    assert (refused.status_code, visit().get(link).status_code) == (404, 403)
    assert "knows no reader 'mistyped'" in refused.json()["detail"]


def test_a_sites_text_is_only_text(service, visit):
    markup = '"><script>alert(1)</script>'
    item = {"title": markup, "text": markup, "authors": [markup], "source": markup, "language": markup}
    page, link = page_with(service, visit, "quokka", **item)
    for each in (page, visit().get(link), visit("quokka").get("/portal", params={"removed": markup})):
        assert "&lt;script&gt;" in each.text
        assert "<script>" not in each.text
        assert "default-src 'none'" in each.headers["content-security-policy"]


def test_a_tracked_link_records_a_click_and_leads_to_the_items_own_url(service, visit):
    _, link = page_with(service, visit, "wombat", url="https://example.org/é")
    for onlooker in (visit().get(link), visit("wombat").get(link, headers={"Sec-Purpose": "prefetch"})):
        assert "https://example.org/%C3%A9" in attributes(onlooker, "href")
    assert not events(service.site, "wombat")
    followed = visit("wombat").get(link, params={"url": "https://example.com"})
    assert followed.headers["location"] == "https://example.org/%C3%A9"
    assert followed.headers["referrer-policy"] == "no-referrer"
    assert "set-cookie" not in followed.headers
    assert [(each.event, each.item_id) for each in events(service.site, "wombat")] == [("click", "wombat")]
    service.api.patch("/v1/items/wombat", json={"hidden": True})
    assert visit().get(link).status_code == 404


@pytest.mark.parametrize(
    ("word", "url"),
    [("numbat", "javascript:alert(1)"), ("bilby", "//example.org"), ("dingo", "https://example.org\r\nX-Y: z")],
)
def test_only_a_web_url_is_linked_to(service, visit, word, url):
    page, link = page_with(service, visit, word, title="Shown here instead", url=url)
    followed = visit().get(link)
    assert (followed.status_code, "Shown here instead" in followed.text) == (200, True)
    assert url not in attributes(page, "href") + attributes(page, "data-share")
