"""The `[rules]` table of the settings, which holds for the lists that are built and for those that are served."""

from pydantic import Field

from suggestry.core.section import Section


class RuleSettings(Section):
    max_age_days: float | None = Field(None, gt=0, le=365_000)
    """Leave out older items. Age counts from when an item was published or, if that is unknown, first read."""
    max_per_source: int | None = Field(None, ge=1)
    """A list's further items from one source go below all of its others."""
    max_per_author: int | None = Field(None, ge=1)
    """A list's further items by one author go below all of its others."""
