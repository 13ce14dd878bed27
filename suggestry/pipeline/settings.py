"""The `[compute]` table of the settings."""

from suggestry.section import Section


class ComputeSettings(Section):
    pass
