"""The `[storage]` table of the settings."""

import re

from pydantic import SecretStr, field_validator

from suggestry.core.section import Section


class StorageSettings(Section):
    lake: str | None = None
    """`s3://bucket/prefix`. By default, the home's `lake/`."""
    database: SecretStr | None = None
    """`postgresql://user@host/name`. By default, the home's `state.db`."""

    @field_validator("lake")
    @classmethod
    def _be_on_s3(cls, url: str) -> str:
        if not re.fullmatch(r"s3://[a-z0-9][a-z0-9.-]+(/[^/]+)+/?", url):
            raise ValueError("give a bucket and a prefix, such as s3://bucket/suggestry")
        return url.removesuffix("/")

    @field_validator("database")
    @classmethod
    def _be_postgresql(cls, url: SecretStr) -> SecretStr:
        scheme, _, rest = url.get_secret_value().partition("://")
        if not re.fullmatch(r"postgres(ql)?(\+psycopg2?)?", scheme) or not re.match(r"(.*@)?[^@:]*(:\d+)?(/|$)", rest):
            raise ValueError("give a URL such as postgresql://user@host:5432/suggestry")
        return SecretStr(f"postgresql://{rest}")
