"""What one network address may do. Each worker keeps its own counts, in memory alone."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from ipaddress import IPv6Address, ip_address, ip_network

from cachetools import TTLCache

from suggestry.core.times import DAY

_MINUTE = 60
_MOST_ADDRESSES, _MOST_SUBJECTS = 50_000, 100_000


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
        window = self._windows.setdefault(address, _Window(now + _MINUTE))
        window.spent += requests
        return math.ceil(window.ends - now) if window.spent > most else 0


class VisitorQuota:
    """The first few visitors from each address to act on each subject in a period.

    Anyone can become a new visitor, so without this one machine could pass for a crowd and make an item trend.
    """

    def __init__(self, clock: Callable[[], float], seconds: float = DAY) -> None:
        self._counted: TTLCache[int, list[int]] = TTLCache(_MOST_SUBJECTS, seconds, clock)

    def admits(self, address: str, subject: Hashable, visitor_id: str, most: int) -> bool:
        counted = self._counted.setdefault(hash((address, subject)), [])
        if (visitor := hash(visitor_id)) not in counted and len(counted) < most:
            counted.append(visitor)
        return visitor in counted
