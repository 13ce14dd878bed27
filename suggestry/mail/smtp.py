"""Hand messages to a mail server, and say for each failure whether the message may have gone."""

import os
import smtplib
import ssl
from contextlib import ExitStack, suppress
from email.message import EmailMessage
from email.policy import SMTP
from functools import partial

from suggestry.errors import SuggestryError
from suggestry.mail.addresses import parse_address
from suggestry.mail.settings import PASSWORD_VARIABLE, MailSettings

_PORTS = {"starttls": 587, "tls": 465, "none": 25}
_TIMEOUT_SECONDS = 60
# At the usual 78, a long `List-Unsubscribe` would be folded into encoded words, which mail programs do not read there.
_WIRE = SMTP.clone(max_line_length=998)


class NotSentError(SuggestryError):
    """The server has certainly not taken the message."""


class RefusedError(NotSentError):
    """The server will not take this message, but may take others."""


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
        self._smtp = self._connect()

    def send(self, message: EmailMessage) -> None:
        """After any error but a `NotSentError`, the message may or may not have gone."""
        self._address(message["To"].addresses[0].addr_spec)
        try:
            code, reply = self._smtp.data(message.as_bytes(policy=_WIRE))
            if code >= 400:
                raise smtplib.SMTPDataError(code, reply)
            if code // 100 != 2:  # smtplib gives -1 for a reply that it cannot read, which is no refusal.
                raise smtplib.SMTPException("its reply made no sense")
        except smtplib.SMTPDataError as error:
            raise RefusedError(_describe(error)) from error
        except OSError as error:
            raise SuggestryError(
                f"The mail server was lost during a message: {_describe(error)}. Run this again to send the rest."
            ) from error

    def close(self) -> None:
        with suppress(OSError):
            self._smtp.quit()
        self._smtp.close()

    def _address(self, recipient: str) -> None:
        try:
            self._begin()
            code, reply = self._smtp.rcpt(recipient)
        except OSError as error:
            raise NotSentError(f"The mail server takes no mail from {self.sender}: {_describe(error)}.") from error
        if code not in (250, 251):
            raise RefusedError(_describe(smtplib.SMTPResponseException(code, reply)))

    def _begin(self) -> None:
        """Servers limit the messages on one connection, so a failure gets one try on a new one."""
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
            raise NotSentError(f"Cannot send through {self._host}:{self._port}: {_describe(error)}.") from error
        return smtp


def _describe(error: Exception) -> str:
    if isinstance(error, smtplib.SMTPResponseException):
        reply = error.smtp_error
        return f"{error.smtp_code} {reply.decode(errors='replace') if isinstance(reply, bytes) else reply}".rstrip(".")
    return str(error).rstrip(".")
