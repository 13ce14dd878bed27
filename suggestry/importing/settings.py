"""The `[firehose]` table of the settings."""

from suggestry.section import Section


class FirehoseSettings(Section):
    pass
