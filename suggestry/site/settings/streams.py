"""The `[streams]` table of the settings."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from suggestry.core.section import Section


class StreamSettings(Section):
    queries: dict[Annotated[str, Field(pattern=r"^[\w-]{1,100}$")], Path] = Field(default_factory=dict, max_length=20)
    """The file of each query that the service runs, by the query's name. Relative paths start from the home."""
    checkpoint_seconds: float = Field(60, gt=0)
    """How often a query's state is saved. It is saved less often if that would take a tenth of the time."""
