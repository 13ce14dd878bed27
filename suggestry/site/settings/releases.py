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
    remind_after_hours: float = Field(48, gt=0, le=24 * 365)
    """How long candidates may wait for a decision before the team gets a reminder."""


class Thresholds(Section):
    """The limits of the sanity checks. Minimums are capped at what the site's data allows, so they suit any size."""

    min_recommendations: float = Field(10, ge=0)
    """The lowest mean length of the lists."""
    min_users_served: Share = 0.9
    """The lowest share of users who get a list."""
    model_allowance: Share = 0.5
    """The share of those two minimums that a single model must reach, since other models fill in."""
    max_fall: Share = 0.3
    """The largest fall from the live release in users served, list length, or the size of a table."""
    max_coverage_fall: Share = 0.5
    """The largest fall from the live release in the number of distinct items in users' top tens."""
    max_sameness_rise: Share = 0.3
    """The largest rise from the live release in the overlap of two readers' top tens."""
    min_compared_readers: int = Field(20, ge=0)
    """With fewer readers than this to compare, a change in the lists may well be chance, and only warns."""
    max_daily_fall: Share = 0.6
    """The largest fall in a new, complete day's events, against the quietest of the last four same weekdays."""
    min_daily_events: int = Field(20, ge=0)
    """Days that usually have fewer events than this are too noisy to compare."""
    max_loss_to_baseline: Share = 0.05
    """The largest significant loss to "most read". Past it, the nightly lists block and the served lists warn."""
    max_served_loss: Share = 0.25
    """The largest significant loss in the served lists' MRR to the best live "most read". Past it, they block."""
    max_quality_fall: Share = 0.2
    """The largest significant fall in MRR or NDCG from the live release's own result."""
    min_held_out_users: int = Field(50, ge=1)
    """With fewer held-out users than this, quality is too noisy to compare."""
