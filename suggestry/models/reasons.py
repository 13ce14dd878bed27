"""Why an item is recommended, in words for the reader."""

SENTENCES = {
    "read_together": "Readers of “{}” also read this",
    "similar": "Similar to “{}”",
    "interest": "Matches your interest in “{}”",
    "near_interest": "Related to your interest in “{}”",
    "word": "Mentions “{}”, like something you have read",
    "tag": "Tagged “{}”, like something you have read",
    "author": "By {}, whom you have read",
    "source": "From {}, which you have read",
    "year": "From {}, like something you have read",
    "popular": "Popular on this site",
    "discipline": "Popular with readers in {}",
    "category": "Popular in {}",
    "most_read": "Among the most read lately",
    "trending": "Trending: {}",
    "tie": "By someone you follow or have read",
    "circle": "Liked, shared or discussed in your circle",
    "new": "New on this site",
    "rising": "Read much more than before",
    "alike": "Has words in common with your reading",
    "hot": "Much read just now",
    "nearby": "Read lately by people near your interests",
    "follows_you": "Follows you",
    "followed_by": "Followed by people you follow",
    "circle_follows": "Followed in your circle",
    "followed_together": "Followed by people with your taste",
    "much_followed": "Among the most followed",
    "much_followed_in": "Much followed in {}",
    "reads_alike": "Has interests like yours",
    "in_circle": "In your circle",
    "predicted": "You may rate this highly",
    "search": "Matches your search",
    "catalogue": "Also on this site",
    "verbatim": "{}",
}
ABOUT_AN_ITEM = {"read_together": "Readers like you also read this", "similar": "Similar to something you have read"}
"""Reasons whose evidence is an item's id, each with what to say if that item's title cannot be shown."""


def explain(reason: str | None, evidence: str | None) -> str:
    """
    >>> explain("category", "Biology")
    'Popular in Biology'
    """
    if reason not in SENTENCES:
        return "Recommended for you"
    if reason in ABOUT_AN_ITEM and evidence is None:
        return ABOUT_AN_ITEM[reason]
    return SENTENCES[reason].format(evidence)
