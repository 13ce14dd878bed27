"""The settings that a release carries for the service."""

from typing import Literal

from pydantic import BaseModel, Field

from suggestry.core.section import Section
from suggestry.ranking.click_model import ClickModel
from suggestry.ranking.discounting import Discount
from suggestry.ranking.rankers import Network
from suggestry.ranking.rules import RuleSettings

DEFAULT_CLIENT = "default"


class ClientSettings(Section):
    goal: Literal["click", "finish"] = "click"
    """What the client's lists are ranked for."""
    relatedness: float = Field(0.5, ge=0, le=1)
    """The least share of "read next" that is on the page's subject, where such articles exist."""
    dithering: float | None = Field(None, ge=1, le=1000)
    """Noise in a list's order (epsilon). 1 is none. By default 1.5, or 5 under an article, fading as clicks come."""
    discounting: float = Field(1, ge=0, le=10)
    """How hard to discount what has been shown since the release, beside the fitted discount. 0 turns that off."""
    visit_minutes: float = Field(30, gt=0)
    """Requests within one such period are one visit, and get the same order."""
    vary_visits: bool = True
    """Never begin two visits running with the same page."""
    stream: str | None = None
    """The continuous query whose list comes before the release's."""
    rerank_by: str | None = None
    """The continuous query whose predicted ratings reorder the release's list."""
    rerank_weight: float = Field(0.5, ge=0, le=1)
    """The weight of that query's order, against the usual one."""


class TraceSettings(Section):
    retention_days: float = Field(30, gt=0, le=3650)
    """How long the record of each served list is kept. Reports keep daily totals after that."""


class LiveSettings(Section):
    enabled: bool = True
    """With `false`, nothing that others read changes a list or a chart until the next release."""
    max_share: float = Field(1, gt=0, le=1)
    """The share of a list's places that the live ranker fills. The rest follow the release's own list."""
    segments: int = Field(8, ge=2, le=1024)
    """A worker holds this many times 262,144 reads, and then drops the oldest."""


class NotificationSettings(Section):
    enabled: bool = True
    """Whether readers are notified."""
    people: int = Field(2, ge=1, le=100)
    """How many of those whom a user follows must act."""
    window_hours: float = Field(24, gt=0, le=24 * 28)
    """The time within which those people must act."""
    daily_cap: int = Field(5, ge=1)
    """The most notifications that one user gets in 24 hours."""


class EmbeddingSettings(Section):
    model: str | None = Field(None, min_length=1)
    """A name on the Hugging Face hub, or a folder. Without one, the items' own `embedding` is used, if they have it."""


class OnlineSettings(BaseModel):
    middle_rating: float | None
    rules: RuleSettings
    live: LiveSettings
    notifications: NotificationSettings
    clients: dict[str, ClientSettings]
    event_names: dict[str, str] = {}
    traces: TraceSettings = TraceSettings()
    embeddings: EmbeddingSettings = EmbeddingSettings()
    discount: Discount = Discount()
    ranker: Network | None = None
    """The live ranker. Without one, fixed weights serve."""
    click_model: ClickModel = ClickModel()
    most_read_minutes: int = 720
    """The half-life at which "most read" did best when the log was replayed."""
    only_listed: bool
    """Whether the site has a catalogue, outside which nothing is served."""

    def client(self, name: str | None) -> ClientSettings:
        return self.clients.get(name or DEFAULT_CLIENT) or self.clients.get(DEFAULT_CLIENT) or _DEFAULTS


_DEFAULTS = ClientSettings()
