"""The `[compute]` table of the settings."""

from pydantic import Field

from suggestry.core.section import Section


class ComputeSettings(Section):
    """Where a build's work is done. None of this changes a candidate, so it is in no fingerprint."""

    scheduler: str | None = Field(None, min_length=1)
    """The address of a Dask scheduler, such as `tcp://dask:8786`. Without one, the build's own process does it all."""
    users_per_shard: int = Field(8192, ge=1024, multiple_of=1024)
    """How many users one task ranks. It is a multiple of 1,024, the block size, so results do not depend on it."""
    items_per_shard: int = Field(8192, ge=1024, multiple_of=1024)
    """How many items' neighbours one Dask task finds. It is a multiple of 1,024."""
    wait_seconds: float = Field(60, gt=0)
    """How long to wait for the scheduler to answer, and for a cluster with no workers to get one."""
