"""The SMTP client: sending, the rate limit, and whether a message that failed may have gone."""

import os
import re
import smtplib
import ssl
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress
from email.message import EmailMessage
from email.policy import SMTP
from functools import partial

from suggestry.core.addresses import parse_address
from suggestry.core.errors import SuggestryError
from suggestry.site.settings.mail import PASSWORD_VARIABLE, MailSettings

_PORTS = {"starttls": 587, "tls": 465, "none": 25}
_TIMEOUT_SECONDS = 60
# At the usual 78, a long `List-Unsubscribe` would be folded into encoded words, which mail programs do not read there.
_WIRE = SMTP.clone(max_line_length=998)
# The enhanced status codes are those of RFC 3463. X.1.7 and X.1.8 are about the sender's address.
_ABOUT_THE_MAILBOX = re.compile(r"[45]\.(1\.([0-46]|10)|2\.[12])\b")
_NO_SUCH_MAILBOX = re.compile(r"(?![45]\.\d).*\b(unknown|no such|not found|not exist|unroute?able|unavailable)\b", re.I)
"""For a reply with no enhanced status code."""
_ABOUT_US = re.compile(r"\b(relay(ing)?|sender|auth\w*|spam\w*|\w+list\w*|blocked|policy|quota|limit|full)\b", re.I)
Sleep = Callable[[float], Awaitable[None]]
_FIRST_GAP, _LONGEST_GAP = 0.05, 2.0
_RECOVERY = 0.95
_MAX_BUSY_REPLIES = 8
"""The pauses between so many, which double from a second, come to two minutes."""


class NotSentError(SuggestryError):
    """The server has certainly not taken the message."""


class RefusedError(NotSentError):
    """The server will not take this message, but may take others."""


class BouncedError(RefusedError):
    """The server says that the recipient's address will never take mail."""


class DeferredError(NotSentError):
    """The server may take this message later."""


class BusyError(DeferredError):
    """The server may take no message at all for a while."""


class MailServer:
    def __init__(self, settings: MailSettings) -> None:
        if missing := [name for name in ("host", "sender", "public_url") if not getattr(settings, name)]:
            raise SuggestryError(f"To send, set {', '.join(missing)} under [mail] in suggestry.toml. Or try --preview.")
        self._password = os.environ.get(PASSWORD_VARIABLE, "")
        if settings.username and not self._password:
            raise SuggestryError(f"Put the password of {settings.username} in ${PASSWORD_VARIABLE}.")
        if settings.username and not (settings.username + self._password).isascii():
            raise SuggestryError("The SMTP username and password must be ASCII.")
        self._settings, self.sender = settings, parse_address(settings.sender or "")
        self._host, self._port = settings.host or "", settings.port or _PORTS[settings.security]
        self._smtp = smtplib.SMTP(local_hostname=self.sender.domain)
        with suppress(BusyError):  # The first message tries again.
            self._smtp = self._connect()

    def send(self, message: EmailMessage) -> None:
        """Send one message. After any error but a `NotSentError`, the message may or may not have gone."""
        self._name_recipient(message["To"].addresses[0].addr_spec)
        try:
            code, reply = self._smtp.data(message.as_bytes(policy=_WIRE))
            if code >= 400:
                raise smtplib.SMTPDataError(code, reply)
            if code // 100 != 2:  # smtplib gives -1 for a reply that it cannot read, which is no refusal.
                raise smtplib.SMTPException("its reply made no sense")
        except smtplib.SMTPDataError as error:
            raise (BusyError if _is_temporary(error) else RefusedError)(_describe(error)) from error
        except OSError as error:
            raise SuggestryError(
                f"The mail server was lost during a message: {_describe(error)}. Run this again to send the rest."
            ) from error

    def close(self) -> None:
        with suppress(OSError):
            self._smtp.quit()
        self._smtp.close()

    def _name_recipient(self, recipient: str) -> None:
        try:
            self._begin()
            code, reply = self._smtp.rcpt(recipient)
        except OSError as error:
            kind = BusyError if _is_temporary(error) else NotSentError
            raise kind(f"The mail server takes no mail from {self.sender}: {_describe(error)}.") from error
        if code not in (250, 251):
            text = reply.decode(errors="replace")
            raise _kind_of_refusal(code, text)(f"{code} {text}".rstrip("."))

    def _begin(self) -> None:
        """Start a message. Servers limit the messages on one connection, so a failure gets one try on a new one."""
        with suppress(OSError):
            self._smtp.rset()
            if self._smtp.mail(self.sender.addr_spec)[0] == 250:
                return
        self.close()
        self._smtp = self._connect()
        code, reply = self._smtp.mail(self.sender.addr_spec)
        if code != 250:
            raise smtplib.SMTPResponseException(code, reply)

    def _connect(self) -> smtplib.SMTP:
        settings, checked = self._settings, ssl.create_default_context()
        connect = partial(smtplib.SMTP_SSL, context=checked) if settings.security == "tls" else smtplib.SMTP
        try:
            with ExitStack() as on_failure:
                smtp: smtplib.SMTP = connect(self._host, self._port, self.sender.domain, timeout=_TIMEOUT_SECONDS)
                on_failure.callback(smtp.close)
                if settings.security == "starttls":
                    smtp.starttls(context=checked)
                smtp.ehlo_or_helo_if_needed()
                if settings.username:
                    smtp.login(settings.username, self._password)
                on_failure.pop_all()
        except (OSError, UnicodeError) as error:  # The second is how `socket` refuses a name such as smtp..org.
            kind = BusyError if _is_temporary(error) else NotSentError
            raise kind(f"Cannot send through {self._host}:{self._port}: {_describe(error)}.") from error
        return smtp


def _kind_of_refusal(code: int, text: str) -> type[NotSentError]:
    """The error for a refused recipient. A refusal that is really about the sender must not count as a bounce.

    >>> [_kind_of_refusal(550, text).__name__ for text in ("No such user", "Administrative prohibition")]
    ['BouncedError', 'RefusedError']
    """
    if code // 100 == 4:
        return DeferredError if _ABOUT_THE_MAILBOX.match(text) else BusyError
    is_unknown = _ABOUT_THE_MAILBOX.match(text) or (code in (550, 551, 553) and _NO_SUCH_MAILBOX.match(text))
    has_other_cause = text.startswith("5.2.2") or _ABOUT_US.search(re.sub(r"\S+@\S+", "", text))
    return BouncedError if is_unknown and not has_other_cause else RefusedError


def _is_temporary(error: Exception) -> bool:
    return isinstance(error, smtplib.SMTPResponseException) and error.smtp_code // 100 == 4


def _describe(error: Exception) -> str:
    if isinstance(error, smtplib.SMTPResponseException):
        reply = error.smtp_error
        return f"{error.smtp_code} {reply.decode(errors='replace') if isinstance(reply, bytes) else reply}".rstrip(".")
    return str(error).rstrip(".")


class RateLimiter:
    def __init__(self, max_per_second: float | None, clock: Callable[[], float], sleep: Sleep) -> None:
        self._clock, self._sleep = clock, sleep
        self._gap = self._least_gap = 1 / max_per_second if max_per_second else 0.0
        self._last = 0.0
        self.busy_replies = 0
        """How many times in a row the server has been busy."""

    @property
    def has_given_up(self) -> bool:
        return self.busy_replies >= _MAX_BUSY_REPLIES

    async def wait(self) -> None:
        """Sleep until the next message may go."""
        gap = max(self._gap, 2.0 ** (self.busy_replies - 1)) if self.busy_replies else self._gap
        await self._sleep(min(max(self._last + gap - self._clock(), 0), gap))
        self._last = self._clock()

    def slow_down(self) -> None:
        self.busy_replies += 1
        self._gap = max(min(2 * self._gap, _LONGEST_GAP), _FIRST_GAP, self._least_gap)

    def speed_up(self) -> None:
        self.busy_replies = 0
        self._gap = max(self._gap * _RECOVERY, self._least_gap)
