"""How much one network address may send. Each worker keeps its own counts, in memory alone."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from ipaddress import IPv6Address, ip_address, ip_network

from cachetools import TTLCache

from suggestry.core.times import DAY

_MINUTE = 60
_MOST_ADDRESSES = 50_000
_CLIENTS_PER_ADDRESS = 30
_ROWS_PER_REQUEST = 10


@lru_cache(maxsize=256)  # One request asks several times, and parsing an address is slow.
def subscriber_of(host: str) -> str:
    """An address, or for IPv6 the block that one subscriber is given.

    >>> subscriber_of("2001:db8:0:1::5"), subscriber_of("::ffff:192.0.2.1")
    ('2001:db8::/56', '192.0.2.1')
    """
    try:
        address = ip_address(host)
    except ValueError:
        return ""
    if isinstance(address, IPv6Address):
        return str(address.ipv4_mapped or ip_network((int(address), 56), strict=False))
    return str(address)


def cost_of(rows: int) -> int:
    """How many requests a list of so many items, or a post of so many events, counts as. This bounds what is stored."""
    return math.ceil(rows / _ROWS_PER_REQUEST)


@dataclass(slots=True)
class _Window:
    ends: float
    spent: int = 0


class RateLimit:
    """Each address's requests in the minute that began with its first."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._windows: TTLCache[str, _Window] = TTLCache(_MOST_ADDRESSES, _MINUTE, clock)

    def spend(self, address: str, requests: int, most: int) -> int:
        """The seconds to wait, which is 0 within the limit."""
        now = self._clock()
        try:
            window = self._windows[address]
        except KeyError:
            window = self._windows[address] = _Window(now + _MINUTE)
        window.spent += requests
        return math.ceil(window.ends - now) if window.spent > most else 0


class ClientNames:
    """The names of clients that each address has used in a day. Each is a row in reports, so they are bounded."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._used: TTLCache[str, set[str]] = TTLCache(_MOST_ADDRESSES, DAY, clock)

    def admits(self, address: str, client: str) -> bool:
        used = self._used.setdefault(address, set())
        if len(used) < _CLIENTS_PER_ADDRESS:
            used.add(sys.intern(client))
        return client in used
