"""Language tags as BCP 47 ranges that match both ways: `en` and `en-GB` match, but `en-GB` and `en-US` do not."""

from functools import lru_cache
from itertools import accumulate

ANY_LANGUAGE = "*"
_MOST_SUBTAGS = 8


def ranges(tag: str) -> list[str]:
    """The ranges that cover a tag, widest first.

    >>> ranges("zh_Hant-TW")
    ['zh', 'zh-hant', 'zh-hant-tw']
    """
    return list(accumulate(tag.strip().lower().replace("_", "-").split("-", _MOST_SUBTAGS), "{}-{}".format))


@lru_cache(maxsize=1_000)
def language_alone(tag: str) -> str:
    """A tag's language, without its script or region."""
    return ranges(tag)[0]


def filed_under(tag: str) -> list[str]:
    """The index keys for an item with this tag: each range that covers it, and "=" with the exact tag."""
    covering = ranges(tag)
    return [*covering, f"={covering[-1]}"]


def sought_under(tag: str) -> list[str]:
    """The index keys to look up for this tag. They find items within its range, and items with exactly a wider tag."""
    *wider, own = ranges(tag)
    return [own, *(f"={each}" for each in wider)]
