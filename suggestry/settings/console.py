"""The `[console]` table of the settings."""

from pydantic import Field

from suggestry.section import Section


class ConsoleSettings(Section):
    banner: str | None = Field(None, max_length=300)
    """Words at the top of every page, such as that this is a staging site."""
