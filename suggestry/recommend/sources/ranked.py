"""The sources whose candidates the live ranker orders."""

from suggestry.recommend.sources import (
    content,
    hot,
    interests,
    latest,
    meaning,
    neighbours,
    read_next,
    related,
    release_list,
    similar,
    walks,
)

SOURCES = (
    release_list.OWN,
    release_list.FOR_ANYONE,
    hot.HOT,
    read_next.READ_NEXT,
    neighbours.NEIGHBOURS,
    walks.WALKS,
    similar.SIMILAR,
    related.RELATED,
    content.CONTENT,
    meaning.MEANING,
    latest.LATEST,
    interests.INTERESTS,
)
