"""The `[inbox]` and `[firehose]` tables of the settings."""

from pydantic import Field, field_validator

from suggestry.data.tables import EVENTS, TABLES, Table
from suggestry.section import Section, unknown


class InboxSettings(Section):
    map: dict[str, dict[str, str]] = Field(default_factory=dict)
    """For each table, the name that the site's files use for each of our columns."""

    @field_validator("map")
    @classmethod
    def _name_known_columns(cls, maps: dict[str, dict[str, str]]) -> dict[str, dict[str, str]]:
        for table, mapping in maps.items():
            if table not in TABLES:
                raise ValueError(unknown("table", table, list(TABLES)))
            _require_columns(TABLES[table], mapping)
        return maps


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
        _require_columns(EVENTS, mapping)
        return mapping


def _require_columns(table: Table, mapping: dict[str, str]) -> None:
    for column in mapping.keys() - table.columns:
        raise ValueError(unknown("column", column, list(table.columns)))
