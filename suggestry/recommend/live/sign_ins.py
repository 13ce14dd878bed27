"""The release's devices and accounts, with every sign-in since. `data.visitors` has the rule."""

from collections import defaultdict
from typing import NamedTuple

import polars as pl

from suggestry.bundle.release import Release
from suggestry.data.visitors import ALWAYS, NEVER


class _Known(NamedTuple):
    owner: str = ""
    shared_from: int = ALWAYS
    first_id: str = ""
    """The id under which an account was first seen. It is empty for a device."""


class SignIns:
    def __init__(self, release: Release) -> None:
        self._release = release
        self._since: dict[str, _Known] = {}
        self._devices: dict[str, list[str]] = defaultdict(list)

    def reader_of(self, user_id: str, timestamp: int) -> str:
        """The reader whom an id stood for at a time, in epoch microseconds."""
        known = self._find(user_id)
        return known.owner if known and timestamp < known.shared_from else user_id

    def first_id(self, user_id: str) -> str:
        """The id under which a reader was first seen: their device's, if they had read nothing before signing in."""
        known = self._find(user_id)
        return (known and known.first_id) or user_id

    def sign_in(self, user_id: str, visitor_id: str, timestamp: int, *, has_read: bool) -> bool:
        """Record a sign-in, and return whether it makes the device the account's."""
        account, device = self._find(user_id), self._find(visitor_id)
        if not (account and account.first_id):
            self._since[user_id] = _Known(first_id=user_id if has_read or device else visitor_id)
        if device is None:
            self._since[visitor_id] = _Known(user_id, NEVER)
            self._devices[user_id].append(visitor_id)
        elif device.owner != user_id:
            self.share(visitor_id, timestamp)
        return device is None

    def share(self, visitor_id: str, timestamp: int) -> None:
        device = self._find(visitor_id) or _Known()
        self._since[visitor_id] = device._replace(shared_from=min(device.shared_from, timestamp))

    def forget(self, user_id: str) -> list[str]:
        """Forget a user and their own devices, and return those devices."""
        released = pl.DataFrame(self._release.parts["sign_ins"].select(["id", "owner"])).filter(owner=user_id)
        devices = [*released["id"], *self._devices.pop(user_id, ())]
        devices = [each for each in devices if (known := self._find(each)) and known.owner == user_id]
        self._since |= dict.fromkeys([user_id, *devices], _Known())
        return devices

    def _find(self, id_: str) -> _Known | None:
        return self._since.get(id_) or (_Known(*row) if (row := self._release.sign_in(id_)) else None)
