"""The settings that decide what may go live."""

from typing import Annotated, Literal

from pydantic import Field

from suggestry.core.section import Section

Share = Annotated[float, Field(ge=0, le=1)]


class ReleaseSettings(Section):
    approval: Literal["manual", "automatic"] = "manual"
    """With "automatic", a candidate that no check blocks goes live by itself."""
    keep: int = Field(5, ge=1)
    """How many earlier releases stay available for a rollback."""


class Thresholds(Section):
    """The floors ask only for what the site's data allows, so they suit a site of any size."""

    min_recommendations: float = Field(10, ge=0)
    """The mean length of a list."""
    min_users_served: Share = 0.9
    """The share of users who get a list."""
    model_allowance: Share = 0.5
    """The share of those two floors that a single model must reach, since other models fill in."""
    max_fall: Share = 0.3
    """Against the live release: in users served, list length, or the size of a table."""
    max_coverage_fall: Share = 0.5
    """Against the live release: in the number of different items that top tens hold."""
    max_sameness_rise: Share = 0.3
    """Against the live release: in the share of their top ten that two readers have in common."""
    max_daily_fall: Share = 0.6
    """In a new, complete day's events, against the quietest of the last four such weekdays."""
    min_daily_events: int = Field(20, ge=0)
    """Days that usually have fewer events than this are too noisy to compare."""
    max_loss_to_baseline: Share = 0.05
    """Beyond doubt, against "most read". Past it, the nightly lists block and the served lists warn."""
    max_served_loss: Share = 0.25
    """In the served lists' MRR, beyond doubt, against the best live "most read"."""
    max_quality_fall: Share = 0.2
    """In MRR or NDCG, beyond doubt, against the live release's own result."""
    min_held_out_users: int = Field(50, ge=1)
    """With fewer, quality is too noisy to compare."""
