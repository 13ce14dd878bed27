"""The digest, through a real SMTP server on loopback."""

import asyncio
import re
import sqlite3
import ssl
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from email import message_from_bytes, policy

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from sqlalchemy import select

from cli.processes import free_port
from suggestry.delivery.mail.digests import send_digests
from suggestry.storage.schema import traces
from tests.helpers.readers import attributes, events, served

pytestmark = pytest.mark.filterwarnings("ignore:Session.login_data:DeprecationWarning")

THREE = ("--user", "reader-0001", "--user", "reader-0002", "--user", "reader-0003")


class Mailbox:
    def __init__(self):
        self.envelopes, self.refusals, self.asked = [], {}, []
        self.object_at = lambda step: None
        self.after_taking, self.reply = lambda server: None, "250 OK"

    async def handle_MAIL(self, server, session, envelope, address, options):  # noqa: N802
        if objection := self.object_at("MAIL"):
            return objection
        envelope.mail_from = address
        return "250 OK"

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        self.asked.append(name := address.partition("@")[0])
        if objection := self.refusals.get(name) or self.object_at("RCPT"):
            return objection
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        if objection := self.object_at("DATA"):
            return objection
        self.envelopes.append(envelope)
        self.after_taking(server)
        return self.reply

    @property
    def recipients(self):
        return [address.partition("@")[0] for each in self.envelopes for address in each.rcpt_tos]

    def last(self):
        return message_from_bytes(self.envelopes[-1].content, policy=policy.default)


@contextmanager
def mail_server(site, settings='security = "none"', url="https://suggest.example.org", **options):
    mailbox, port = Mailbox(), free_port("127.0.0.1", 0)
    site.configure(
        f'[mail]\npublic_url = "{url}"\nsender = "Bibliothèque <suggest@example.org>"\n'
        f'host = "127.0.0.1"\nport = {port}\n{settings}'
    )
    controller = Controller(mailbox, "127.0.0.1", port, server_hostname="localhost", **options)
    controller.start()
    try:
        yield mailbox
    finally:
        controller.stop()


@pytest.fixture
def mailbox(released):
    with mail_server(released) as mailbox:
        yield mailbox


@pytest.fixture(scope="module")
def service(released_once, tmp_path_factory):
    with served(released_once.copy(tmp_path_factory.mktemp("email"))) as service:
        yield service


@pytest.fixture
def served_mailbox(service):
    with mail_server(service.site, url=service.url) as mailbox:
        yield mailbox


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    """Its file, and the server's side of TLS with it."""
    folder = tmp_path_factory.mktemp("tls")
    command = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test -addext"
    subprocess.run([*command.split(), "subjectAltName=IP:127.0.0.1"], cwd=folder, check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(folder / "cert.pem", folder / "key.pem")
    return folder / "cert.pem", context


def email(site, *options, status=0):
    """How many readers had each outcome, for those that any had."""
    return {name: found for name, found in site("email", "--json", *options, status=status).json.items() if found}


class Clock:
    """Moves only when it is slept on."""

    def __init__(self):
        self.now = time.time()

    async def sleep(self, seconds):
        self.now += seconds

    def send(self, site, *only):
        return asyncio.run(send_digests(site.home, only, lambda: self.now, self.sleep))


def part(message, subtype):
    return message.get_body([subtype]).get_content()


def test_everyone_gets_one_digest_however_often_it_is_run(released, mailbox, library):
    assert email(released) == {"sent": 60}
    assert email(released) == {"already_sent": 60}
    assert mailbox.recipients == library.users["user_id"].to_list()


def test_the_next_digest_is_due_a_week_later(released, mailbox):
    for days in (0, 5, 7):
        asyncio.run(send_digests(released.home, ["reader-0001"], lambda days=days: time.time() + days * 86_400))
    assert mailbox.recipients == ["reader-0001"] * 2


def test_no_digest_repeats_an_article_and_one_that_is_refused_uses_none_up(released):
    clock = Clock()
    with mail_server(released, 'security = "none"\nitems = 50') as mailbox:
        outcomes = []
        for week in range(6):
            mailbox.refusals = {"reader-0001": "554 5.7.1 Access denied"} if week == 1 else {}
            outcomes += clock.send(released, "reader-0001")
            clock.now += 7 * 86_400
    assert outcomes == ["sent", "refused", "sent", "sent", "sent", "nothing_to_suggest"]
    shown = [each.item_id for each in events(released, "reader-0001", "displayed")]
    assert len(shown) == len(set(shown)) > 150
    assert released("user-data", "reader-0001").json["items_mailed"] == shown


def test_a_public_url_without_https_is_warned_of(service, served_mailbox, caplog):
    asyncio.run(send_digests(service.site.home, ["reader-0009"]))
    assert "one-click unsubscribing" in caplog.text


def test_a_digests_links_are_tracked(service, served_mailbox):
    email(service.site, "--user", "reader-0001")
    message = served_mailbox.last()
    assert (message["From"], message["To"]) == ("Bibliothèque <suggest@example.org>", "reader-0001@example.org")
    *items, portal, _ = links = re.findall(r"http\S+", part(message, "plain"))
    assert links == re.findall(r'href="([^"]+)"', part(message, "html"))
    displayed = events(service.site, "reader-0001", "displayed")
    assert len(items) == len(displayed) == 5

    with service.visitor() as scanner:
        pages = [scanner.get(link, follow_redirects=True) for link in reversed(links)]
        assert (len(scanner.cookies), any("data-showing" in page.text for page in pages)) == (0, False)
    assert not events(service.site, "reader-0001", "click")

    with service.visitor() as reader:
        assert f"https://example.org/papers/{displayed[1].item_id}" in attributes(reader.get(items[1]), "href")
        reader.post(items[1]).raise_for_status()
        assert "Suggested for you" in reader.post(portal, follow_redirects=True).text
    (click,) = events(service.site, "reader-0001", "click")
    trace = service.api.get(f"/v1/traces/{click.trace_token}").json()
    assert (click.client, trace["client"], trace["served"][1]["item_id"]) == ("email", "email", click.item_id)


def test_a_post_unsubscribes_and_a_get_does_not(service, served_mailbox):
    email(service.site, "--user", "reader-0002")
    assert served_mailbox.last()["List-Unsubscribe-Post"] == "List-Unsubscribe=One-Click"
    link = re.search(r"List-Unsubscribe:\s+<(\S+)>", served_mailbox.envelopes[0].content.decode())[1]
    with service.visitor() as mail_program:
        assert ">Unsubscribe</button>" in mail_program.get(link).text
        assert mail_program.post(link[:-5]).status_code == 403
        assert email(service.site, "--user", "reader-0002") == {"already_sent": 1}
        assert mail_program.post(link, data={"List-Unsubscribe": "One-Click"}).status_code == 200
        assert email(service.site, "--user", "reader-0002") == {"unsubscribed": 1}
        assert "<button" not in mail_program.post(link).text, "A double tap would press it."
        assert ">Subscribe again</button>" in mail_program.get(link).text
        assert "<button" not in mail_program.post(link.replace("/unsubscribe/", "/resubscribe/")).text
        assert email(service.site, "--user", "reader-0002") == {"already_sent": 1}


def test_addresses_and_items_posted_since_the_build_are_used(service, served_mailbox):
    service.put("/v1/items/new", title="&lt;b&gt;Quokkas&lt;/b&gt; é", tags=["quokka"])
    service.put("/v1/users/newcomer", email="new@example.org", interests=["quokka"])
    service.api.patch("/v1/users/reader-0003", json={"email": "moved@example.org"})
    service.api.patch("/v1/users/reader-0004", json={"email": None})
    service.api.patch("/v1/users/reader-0005", json={"email": "posted@example.org"})
    service.site.load("users", "user_id,email\nreader-0005,imported@example.org\n")
    email(service.site, "--user", "reader-0003", "--user", "reader-0005", "--user", "newcomer")
    assert served_mailbox.recipients == ["moved", "imported", "new"]
    assert "<b>Quokkas</b> é" in part(served_mailbox.last(), "plain")
    assert "&lt;b&gt;Quokkas&lt;/b&gt; é" in part(served_mailbox.last(), "html")
    assert "no `email` for reader-0004" in service.site("email", "--user", "reader-0004", status=1).err


def test_a_preview_sends_and_records_nothing(released, mailbox):
    def dump():
        with closing(sqlite3.connect(released.path / "state.db")) as db:
            return list(db.iterdump())

    before = dump()
    shown = released("email", "--preview", "--html", html := released.folder / "digest.html")
    assert "Would be sent: 60 readers" in shown.err
    assert shown.out.count("/read/") == html.read_text().count("/read/") == 5
    assert (dump(), mailbox.recipients) == (before, [])


def test_a_run_that_is_killed_repeats_nothing(released, mailbox):
    taken, killed = threading.Event(), threading.Event()
    mailbox.after_taking = lambda _: len(mailbox.envelopes) == 2 and (taken.set(), killed.wait(60))
    with subprocess.Popen([sys.executable, "-P", "-m", "cli", "email", *THREE], env=released.environment) as run:
        taken.wait(60)
        run.kill()
    killed.set()
    assert email(released, *THREE) == {"already_sent": 1, "unconfirmed": 1, "sent": 1}
    assert mailbox.recipients == list(THREE[1::2])


def test_a_connection_lost_during_a_message_repeats_nothing(released, mailbox):
    mailbox.after_taking = lambda server: len(mailbox.envelopes) == 1 and server.transport.abort()
    assert "Run this again" in released("email", *THREE, status=1).err
    assert email(released, *THREE) == {"unconfirmed": 1, "sent": 2}
    assert mailbox.recipients == list(THREE[1::2])


def test_a_reply_that_makes_no_sense_repeats_nothing(released, mailbox):
    mailbox.reply = "queued"
    assert "Run this again" in released("email", *THREE, status=1).err
    mailbox.reply = "250 OK"
    assert email(released, *THREE) == {"unconfirmed": 1, "sent": 2}
    assert mailbox.recipients == list(THREE[1::2])


def test_a_server_that_takes_one_message_a_connection_gets_them_all(released):
    with mail_server(released, command_call_limit={"MAIL": 1}):
        assert email(released, *THREE) == {"sent": 3}


def test_an_unknown_address_is_remembered_and_other_refusals_are_tried_again(released, mailbox):
    for_good = ["550 No such mailbox", "550 5.1.1 <spam@example.org>: User unknown"]
    for_now = ["550 relay not permitted", "554 5.7.1 Access denied", "553 5.1.8 No such domain", "552 5.2.2 Over"]
    mailbox.refusals = {f"reader-000{number}": reply for number, reply in enumerate(for_good + for_now, 1)}
    seven = [word for number in range(1, 8) for word in ("--user", f"reader-000{number}")]
    assert email(released, *seven, status=1) == {"refused": 6, "sent": 1}
    assert not events(released, "reader-0001")
    assert released("sql", "SELECT DISTINCT user_id FROM served", "--json").json == [{"user_id": "reader-0007"}]
    mailbox.refusals = {}
    assert email(released, *seven) == {"bounced": 2, "sent": 4, "already_sent": 1}
    released.load("users", "user_id,email\nreader-0001,moved@example.org\n")
    assert email(released, *THREE) == {"sent": 1, "bounced": 1, "already_sent": 1}
    assert email(released, *THREE, "--retry-bounced") == {"sent": 1, "already_sent": 2}


@pytest.mark.parametrize(("step", "reply"), [("MAIL", "421 Slow down"), ("RCPT", "450 4.7.1 No"), ("DATA", "454 Rate")])
def test_a_server_that_limits_the_rate_gets_every_digest_once(released, mailbox, library, step, reply):
    clock, taken = Clock(), []
    mailbox.after_taking = lambda _: taken.append(clock.now)
    mailbox.object_at = lambda at: at == step and sum(each > clock.now - 1 for each in taken) >= 14 and reply
    assert clock.send(released) == {"sent": 60}
    with released.home.state.read() as db:
        traced = db.scalars(select(traces.c.user_id)).all()
    assert sorted(mailbox.recipients) == sorted(traced) == library.users["user_id"].to_list()


def test_a_stated_rate_is_kept_to(released):
    clock, taken = Clock(), []
    with mail_server(released, 'security = "none"\nmax_per_second = 0.25') as mailbox:
        mailbox.after_taking = lambda _: taken.append(clock.now)
        clock.send(released, *THREE[1::2])
    assert [each - taken[0] for each in taken] == pytest.approx([0, 4, 8])


def test_mailboxes_that_are_put_off_hold_up_no_other(released, mailbox):
    mailbox.refusals = {f"reader-00{number:02}": "452 4.2.2 Mailbox full" for number in range(1, 11)}
    assert Clock().send(released, *mailbox.refusals, "reader-0011") == {"deferred": 10, "sent": 1}


def test_a_server_that_stays_busy_is_left_for_the_next_run(released, mailbox):
    mailbox.object_at = lambda step: step == "DATA" and "451 Try later"
    assert Clock().send(released) == {"deferred": 60}
    assert len(mailbox.asked) < 10
    mailbox.object_at = lambda step: None
    assert email(released, *THREE) == {"sent": 3}


def test_what_is_not_one_address_is_passed_over(released, mailbox):
    rows = 'reader-0001,"a@example.org, b@example.org"\nreader-0002,"a@example.org\nBcc: b@example.org"\n'
    rows += "reader-0004,=?utf-8?q?a=0D=0ABcc=3A_b?= <a@example.org>\n"
    released.load("users", "user_id,email\n" + rows)
    assert email(released, *THREE, "--user", "reader-0004") == {"bad_address": 3, "sent": 1}


def test_a_digest_goes_to_the_very_domain_that_was_given(released, mailbox):
    released.load("users", "user_id,email\nreader-0001,ada@Straße.example\n")
    email(released, "--user", "reader-0001")
    assert mailbox.envelopes[0].rcpt_tos == ["ada@xn--strae-oqa.example"]


@pytest.mark.filterwarnings("ignore:Requiring AUTH while not requiring TLS")
@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_the_certificate_and_the_password_are_checked(released, certificate, monkeypatch, security):
    encrypted = []

    def authenticator(server, session, envelope, mechanism, given):
        encrypted.append(server.transport.get_extra_info("ssl_object") is not None)
        return AuthResult(success=given == (b"suggest", b"open sesame"), handled=False)

    file, context = certificate
    options = {"tls_context": context, "require_starttls": True} if security == "starttls" else {"ssl_context": context}
    options |= {"auth_require_tls": security == "starttls", "command_call_limit": {"MAIL": 1}}
    settings = f'security = "{security}"\nusername = "suggest"'
    with mail_server(released, settings, authenticator=authenticator, auth_required=True, **options) as mailbox:
        assert "$SUGGESTRY_SMTP_PASSWORD" in released("email", status=1).err
        monkeypatch.setenv("SUGGESTRY_SMTP_PASSWORD", "a guess")
        assert "certificate verify failed" in released("email", status=1).err
        monkeypatch.setenv("SSL_CERT_FILE", str(file))
        assert "535" in released("email", status=1).err
        monkeypatch.setenv("SUGGESTRY_SMTP_PASSWORD", "open sesame")
        email(released, *THREE)  # Each on a connection of its own, with a login of its own.
    assert (mailbox.recipients, set(encrypted)) == (list(THREE[1::2]), {True})


def test_starttls_is_never_skipped(released):
    with mail_server(released, settings="") as mailbox:
        assert "STARTTLS" in released("email", status=1).err
    assert not mailbox.recipients


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("", "set host, sender, public_url under [mail]"),
        ('public_url = "suggest.example.org"', "mail.public_url: give a scheme"),
        (
            'public_url = "http://a"\nsender = "a@example.org"\nhost = "smtp..invalid"',
            "Cannot send through smtp..invalid",
        ),
        ('sender = "nobody"', "mail.sender: give one address"),
        ('subject = "Two\\nlines"', "mail.subject"),
        ('username = "me"\nsecurity = "none"', "to keep its password secret"),
    ],
)
def test_a_mistake_in_the_settings_is_named(site, settings, message):
    site.configure(f"[mail]\n{settings}")
    assert message in site("email", status=1).err
