"""E-mail addresses, as SMTP takes them."""

import re
from email.headerregistry import Address
from email.utils import parseaddr

_ATOM = r"[A-Za-z0-9!#$%&'*+/=?^_`{|}~-]+"
_ADDRESS = re.compile(rf"({_ATOM}(?:\.{_ATOM})*)@([\w-]+(?:\.[\w-]+)*)")


def parse_address(text: str) -> Address:
    """One address, with or without a name. Raises `ValueError` for anything else, such as a list.

    >>> str(parse_address("Ada <ada@bücher.example>"))
    'Ada <ada@xn--bcher-kva.example>'
    """
    text = text.strip()
    name, bare = parseaddr(text) if text.count("<") == 1 and text.endswith(">") else ("", text)
    if not text.isprintable() or not (found := _ADDRESS.fullmatch(bare)):
        raise ValueError("give one address, such as ada@example.org or Ada <ada@example.org>")
    return Address(name, found[1], found[2].encode("idna").decode())
