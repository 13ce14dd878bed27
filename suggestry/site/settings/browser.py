"""`[browser]`: what a browser's key may see, and how much one address may do."""

from pydantic import Field, field_validator

from suggestry.bundle.cards import Card
from suggestry.core.section import Section, unknown

OWN = "metadata."
_STANDARD = [name for name in Card.__struct_fields__ if name not in ("id", "href", "metadata")]


class BrowserSettings(Section):
    columns: tuple[str, ...] = ("title", "url", "image", "authors", "categories", "language", "published")
    """The item columns that a browser gets, beside the id. One of the site's own is `metadata.NAME`."""
    requests_per_minute: int = Field(600, ge=1)
    """From one address to one worker. Every ten items asked for, or events reported, count as a request."""
    visitors_per_address: int = Field(3, ge=1)
    """How many of an address's visitors count, for others' lists, as reading or seeing an item in two weeks."""

    @field_validator("columns")
    @classmethod
    def _name_served_columns(cls, columns: tuple[str, ...]) -> tuple[str, ...]:
        for name in columns:
            if name not in _STANDARD and not name.startswith(OWN):
                raise ValueError(f"{unknown('column', name, _STANDARD)}. One of the site's own is '{OWN}{name}'")
        return columns
