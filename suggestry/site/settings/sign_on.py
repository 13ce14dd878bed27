"""`[sign_on]`: the proxy that signs the staff in, and what each person whom it names may do."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from ipaddress import ip_address
from typing import Any

from pydantic import Field, IPvAnyNetwork, field_validator

from suggestry.core.errors import SuggestryError
from suggestry.core.section import Section
from suggestry.recommend.rules.actions import check_family

PEER = "suggestry.peer"
"""In an ASGI scope, the address that the connection came from, which no header has had a say in."""
_MOST_CHARACTERS = 200


class SignOnSettings(Section):
    proxies: tuple[IPvAnyNetwork, ...] = ()
    """The addresses or networks from which the header is believed. With none, single sign-on is off."""
    header: str = Field("X-Forwarded-Email", pattern=r"^[A-Za-z0-9-]+$")
    """The header in which the proxy names the person."""
    admins: tuple[str, ...] = ()
    """The admins' names, or patterns such as `*@example.org`."""
    editors: dict[str, str] = Field(default_factory=dict)
    """By name or pattern, the client or family whose rules the editor may change. The first match counts."""

    @field_validator("editors")
    @classmethod
    def _name_families(cls, editors: dict[str, str]) -> dict[str, str]:
        try:
            for family in editors.values():
                check_family(family)
        except SuggestryError as error:
            raise ValueError(str(error)) from None
        return editors

    def person_in(self, scope: Mapping[str, Any]) -> str | None:
        """The name in a request's header, if the request came straight from a named proxy and has just one."""
        peer = scope.get(PEER)
        if not (peer and any(ip_address(peer) in network for network in self.proxies)):
            return None
        values = [value for name, value in scope["headers"] if name == self.header.lower().encode()]
        person = values[0].decode(errors="replace").strip() if len(values) == 1 else ""
        return person if 0 < len(person) <= _MOST_CHARACTERS and person.isprintable() else None

    def is_admin(self, person: str) -> bool:
        return any(_matches(person, pattern) for pattern in self.admins)

    def family_of(self, person: str) -> str | None:
        """The clients whose rules a person may change as an editor. None if they are no editor."""
        return next((family for pattern, family in self.editors.items() if _matches(person, pattern)), None)


def _matches(person: str, pattern: str) -> bool:
    return fnmatchcase(person.lower(), pattern.lower())
