"""The `[mail]` section: the digest, its server, and where readers reach the pages."""

import re
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from suggestry.core.addresses import parse_address
from suggestry.core.section import Section

CLIENT = "email"
PASSWORD_VARIABLE = "SUGGESTRY_SMTP_PASSWORD"


class MailSettings(Section):
    public_url: str | None = None
    """Where readers reach `suggestry serve`, with no path. By default, `http://127.0.0.1:8000`."""
    link_days: float = Field(30, gt=0, le=365)
    """How long a reader's link signs them in, or has its click counted."""
    sender: str | None = None
    """Whom digests are from, such as `The Library <suggest@example.org>`."""
    subject: str = Field("New suggestions for you", pattern=r"^[^\p{Cc}\p{Zl}\p{Zp}]+$", max_length=200)
    """The subject of each digest."""
    items: int = Field(5, ge=1, le=50)
    """How many articles a digest has."""
    min_days_between: float = Field(6, gt=0, le=3650)
    """The least time between one reader's digests.

    Keep it a little under the interval between runs of `suggestry email`.
    """
    host: str | None = None
    """The SMTP server."""
    port: int | None = Field(None, ge=1, le=65535)
    """The server's port. By default 587, 465 or 25, according to `security`."""
    security: Literal["starttls", "tls", "none"] = "starttls"
    """How the connection is encrypted. A server that does not offer it is an error."""
    username: str | None = None
    """The account on the server. Its password goes in the variable `SUGGESTRY_SMTP_PASSWORD`."""
    max_per_second: float | None = Field(None, ge=0.001)
    """A limit on messages sent per second. A run also slows down whenever the server asks it to."""

    @property
    def base_url(self) -> str:
        return self.public_url or "http://127.0.0.1:8000"

    @field_validator("public_url")
    @classmethod
    def _be_an_origin(cls, url: str) -> str:
        if not re.fullmatch(r"https?://([A-Za-z0-9.-]+|\[[0-9A-Fa-f:]+])(:\d+)?/?", url):
            raise ValueError("give a scheme and a host with no path, such as https://suggest.example.org")
        return url.removesuffix("/")

    @field_validator("sender")
    @classmethod
    def _be_an_address(cls, sender: str) -> str:
        parse_address(sender)
        return sender

    @model_validator(mode="after")
    def _keep_the_password_secret(self) -> Self:
        if self.username and self.security == "none":
            raise ValueError('a `username` needs `security` to be "starttls" or "tls", to keep its password secret')
        return self
