"""E-mail addresses, as SMTP takes them."""

import re
from email.headerregistry import Address
from email.utils import parseaddr

import idna

_ATOM = r"[A-Za-z0-9!#$%&'*+/=?^_`{|}~-]+"
_ADDRESS = re.compile(rf"({_ATOM}(?:\.{_ATOM})*)@([\w-]+(?:\.[\w-]+)*)")


def parse_address(text: str) -> Address:
    """Parse one address, with or without a display name. Raises `ValueError` for anything else, such as a list.

    >>> str(parse_address("Ada <ada@bücher.example>"))
    'Ada <ada@xn--bcher-kva.example>'
    """
    text = text.strip()
    name, bare = parseaddr(text) if text.count("<") == 1 and text.endswith(">") else ("", text)
    # The `email` package decodes =?...?= inside an address, which could put line breaks into a header.
    if not text.isprintable() or "=?" in name + bare or not (found := _ADDRESS.fullmatch(bare)):
        raise ValueError("give one address, such as ada@example.org or Ada <ada@example.org>")
    # Python's own codec follows IDNA 2003, which turns straße.example into a different domain, strasse.example.
    return Address(name, found[1], found[2] if found[2].isascii() else idna.encode(found[2], uts46=True).decode())
