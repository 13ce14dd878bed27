"""The `[streams]` table of the settings."""

from suggestry.section import Section


class StreamSettings(Section):
    pass
