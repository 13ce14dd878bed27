"""The `[streams]` table of the settings."""

import tomllib
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field

from suggestry.data.kinds import EventSettings
from suggestry.errors import SuggestryError
from suggestry.section import Section


class StreamSettings(Section):
    queries: dict[Annotated[str, Field(pattern=r"^[\w-]{1,100}$")], Path] = Field(default_factory=dict, max_length=20)
    """The file of each query that the service runs, by its name. A path starts from the home."""
    checkpoint_seconds: float = Field(60, gt=0)


class StreamSections(BaseModel):
    """What queries need of the settings. Reading them all imports every model, which API workers have no use for."""

    streams: StreamSettings = StreamSettings()
    events: EventSettings = EventSettings()


def load_stream_sections(path: Path) -> StreamSections:
    try:
        return StreamSections.model_validate(tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {})
    except ValueError as error:
        raise SuggestryError(f"{path} has a mistake, which `suggestry plan` names.") from error
