"""What a request for a list says, whichever list it is."""

import base64
import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self, TypeVar

from suggestry.bundle.settings import ClientSettings
from suggestry.core.errors import SuggestryError
from suggestry.recommend.activity.windows import Window
from suggestry.recommend.live.eligibility import Filters
from suggestry.recommend.rules.actions import NamedRules

MAX_LIMIT = 100
MAX_DEPTH = 500
"""Paging ends after this many items."""

_CURSOR_FORMAT = 2

T = TypeVar("T")


class BadCursorError(SuggestryError):
    pass


@dataclass(frozen=True, slots=True)
class Cursor:
    """A record of what has been served, so that pages neither repeat nor skip when the list changes under them."""

    visit: int
    """When the visit began, in epoch seconds."""
    served: tuple[int, ...]
    """`key_of` each id, which means the same in the next release."""

    def encode(self) -> str:
        packed = struct.pack(f"<IB{len(self.served)}Q", self.visit, _CURSOR_FORMAT, *self.served)
        return base64.urlsafe_b64encode(packed).decode().rstrip("=")

    @classmethod
    def decode(cls, text: str) -> Self:
        try:
            packed = base64.b64decode(text + "=" * (-len(text) % 4), b"-_", validate=True)
            visit, _, *served = struct.unpack(f"<IB{len(packed) // 8}Q", packed)
        except (ValueError, struct.error):
            served = []
        if not 0 < len(served) < MAX_DEPTH:
            raise BadCursorError("`cursor` is not the `next_cursor` of an earlier page.")
        return cls(visit, tuple(served))


@dataclass(slots=True)
class Query:
    limit: int = 10
    cursor: Cursor | None = None
    client: str | None = None
    device: str | None = None
    user_id: str | None = None
    """The user whose reading and own items are left out."""
    exclude: Sequence[str] = ()
    filters: Filters = Filters()
    discipline: str | None = None
    window: Window | None = None
    """For the popular items: count only the reads of the last hour, day, week or month."""
    item_ids: Sequence[str] = ()
    """What is being looked at, oldest first."""
    is_under_article: bool = False
    """Whether the list stands under the last of `item_ids`, and so keeps to its language and partly to its subject."""
    words: str = ""
    """What is searched for."""
    new_interest: str | None = None
    """One of the reader's interests that they have just added, whose matches lead the first page."""
    traced: bool = True
    where: str | None = None
    """A condition that every item must meet."""
    rules: NamedRules = ()
    """Checked rules for this request alone, beside the saved ones. Each replaces any saved rule with its id."""
    settings: ClientSettings | None = None
    """Settings for this request alone, in place of its client's."""

    @property
    def depth(self) -> int:
        """How many items the list has, up to the end of this page."""
        return self.limit + (len(self.cursor.served) if self.cursor else 0)

    @property
    def is_narrow(self) -> bool:
        filters = self.filters
        return bool(filters.categories or filters.languages or filters.max_age_days or self.discipline or self.where)

    def next_page(self, keyed: Iterable[tuple[int, T]]) -> tuple[dict[int, T], int, bool]:
        """The next page's entries by key, with one spare if there is any; its size; and whether a page follows."""
        passed = set(self.cursor.served if self.cursor else ())
        size = min(self.limit, MAX_DEPTH - len(passed))
        found: dict[int, T] = {}
        for key, each in keyed:
            if key not in passed and key not in found:
                found[key] = each
                if len(found) > size:
                    return found, size, len(passed) + size < MAX_DEPTH
        return found, size, False
