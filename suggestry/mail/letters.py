"""The words of a digest, and the message that carries them."""

from dataclasses import dataclass
from email.headerregistry import Address
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate, make_msgid
from typing import Self

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from suggestry.clients.links import ReaderLinks
from suggestry.clients.suggestions import Suggestions

_TEMPLATES = Environment(
    loader=PackageLoader("suggestry.mail"),
    autoescape=select_autoescape(),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@dataclass(frozen=True)
class Letter:
    subject: str
    text: str
    html: str
    unsubscribe_url: str

    @classmethod
    def of(cls, suggestions: Suggestions, links: ReaderLinks, subject: str) -> Self:
        unsubscribe_url = links.unsubscribe
        values = {
            "subject": subject,
            "entries": [(each, links.to_item(each.showing)) for each in suggestions.entries],
            "portal_url": links.portal_from_mail,
            "unsubscribe_url": unsubscribe_url,
        }
        text, html = (_TEMPLATES.get_template(name).render(values) for name in ("digest.txt", "digest.html"))
        return cls(subject, text, html, unsubscribe_url)

    def message(self, sender: Address, recipient: Address, now: float) -> EmailMessage:
        message = EmailMessage(SMTP)
        message["From"], message["To"], message["Subject"] = sender, recipient, self.subject
        message["Date"], message["Message-ID"] = formatdate(now, usegmt=True), make_msgid(domain=sender.domain)
        message["Auto-Submitted"] = "auto-generated"
        message["List-Unsubscribe"] = f"<{self.unsubscribe_url}>"
        message["List-Unsubscribe-Post"] = "List-Unsubscribe=One-Click"
        message.set_content(self.text, cte="quoted-printable")
        message.add_alternative(self.html, subtype="html", cte="quoted-printable")
        return message
