"""The `[firehose]` table of the settings."""

from pydantic import Field, field_validator

from suggestry.data.tables import EVENTS
from suggestry.section import Section, unknown


class FirehoseSettings(Section):
    url: str | None = None
    """The bucket and prefix that the stream delivers to, as `s3://bucket/prefix/`."""
    map: dict[str, str] = Field(default_factory=dict)
    """The key that the site's records use for each of our columns."""
    every_minutes: int = Field(60, ge=1)
    """How often the sensor looks. Whatever it takes in starts a build."""

    @field_validator("url")
    @classmethod
    def _name_a_bucket(cls, url: str | None) -> str | None:
        if url is not None and not (url.startswith("s3://") and url.split("/")[2]):
            raise ValueError("write it as s3://bucket/prefix/")
        return url

    @field_validator("map")
    @classmethod
    def _name_known_columns(cls, mapping: dict[str, str]) -> dict[str, str]:
        for column in mapping.keys() - EVENTS.columns:
            raise ValueError(unknown("column", column, list(EVENTS.columns)))
        return mapping
