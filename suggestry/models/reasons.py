"""Why an item is recommended, in words for the reader."""

READ_TOGETHER = "read_together"
POPULAR_IN = "popular_in"
POPULAR = "popular"

SENTENCES = {
    READ_TOGETHER: "Readers of “{}” also read this",
    POPULAR_IN: "Popular in {}",
    POPULAR: "Popular on this site",
}
ABOUT_AN_ITEM = {READ_TOGETHER: "Readers like you also read this"}
"""Reasons whose evidence is an item's id, each with what to say if that item's title cannot be shown."""


def explain(reason: str | None, evidence: str | None) -> str:
    """
    >>> explain(POPULAR_IN, "Biology")
    'Popular in Biology'
    """
    if reason not in SENTENCES:
        return "Recommended for you"
    if reason in ABOUT_AN_ITEM and evidence is None:
        return ABOUT_AN_ITEM[reason]
    return SENTENCES[reason].format(evidence)
