"""`suggestry.toml` as a whole. A table that lower packages read is defined there, and the others in this package."""

import sys
from pathlib import Path
from typing import Any, Self

from pydantic import Field, InstanceOf, ValidationError, field_validator, model_validator

from suggestry.bundle.settings import (
    ClientSettings,
    EmbeddingSettings,
    LiveSettings,
    NotificationSettings,
    TraceSettings,
)
from suggestry.core.section import Section, unknown
from suggestry.core.settings_file import describe_mistakes, read_settings
from suggestry.data.kinds import EventSettings
from suggestry.models.base import ChosenModel
from suggestry.models.registry import BUILT_IN, choose_model
from suggestry.ranking.rules import RuleSettings
from suggestry.site.settings.browser import BrowserSettings
from suggestry.site.settings.compute import ComputeSettings
from suggestry.site.settings.ingest import FeedSettings, FirehoseSettings, InboxSettings
from suggestry.site.settings.mail import MailSettings
from suggestry.site.settings.releases import ReleaseSettings, Thresholds
from suggestry.site.settings.sign_on import SignOnSettings
from suggestry.site.settings.streams import StreamSettings
from suggestry.storage.notices import NoticeSettings
from suggestry.storage.settings import StorageSettings


class ScheduleSettings(Section):
    hour: int = Field(3, ge=0, le=23)
    """When the daily build starts, in UTC."""


class Settings(Section):
    events: EventSettings = EventSettings()
    models: dict[str, InstanceOf[ChosenModel]] = Field(default_factory=dict, validate_default=True)
    """Each model's table also takes `enabled = false`, and an `import_path` that names a class in its place."""
    embeddings: EmbeddingSettings = EmbeddingSettings()
    rules: RuleSettings = RuleSettings()
    """Limits on every list. Editors' rules are not settings: they are saved in the console or by `suggestry rules`."""
    clients: dict[str, ClientSettings] = Field(default_factory=dict)
    """One table for each client that needs its own settings. Other clients use `[clients.default]`."""
    browser: BrowserSettings = BrowserSettings()
    """What a browser's key may see and do."""
    sign_on: SignOnSettings = SignOnSettings()
    """Single sign-on for the console and the review page."""
    traces: TraceSettings = TraceSettings()
    live: LiveSettings = LiveSettings()
    notifications: NotificationSettings = NotificationSettings()
    """When readers are told what the people whom they follow are doing."""
    streams: StreamSettings = StreamSettings()
    checks: Thresholds = Thresholds()
    """The limits of the sanity checks. Minimums are capped at what the site's data allows."""
    releases: ReleaseSettings = ReleaseSettings()
    notices: NoticeSettings = NoticeSettings()
    mail: MailSettings = MailSettings()
    """To send digests, set `public_url`, `sender` and `host`."""
    feeds: FeedSettings = FeedSettings()
    inbox: InboxSettings = InboxSettings()
    firehose: FirehoseSettings = FirehoseSettings()
    storage: StorageSettings = StorageSettings()
    compute: ComputeSettings = ComputeSettings()
    """Where a build's work is done. None of this changes the result."""
    schedule: ScheduleSettings = ScheduleSettings()

    @field_validator("models", mode="before")
    @classmethod
    def _choose_models(cls, tables: Any) -> dict[str, ChosenModel]:
        if not isinstance(tables, dict) or not all(isinstance(table, dict) for table in tables.values()):
            raise ValueError("each model's settings go in a table of their own, such as [models.user_cf]")
        chosen = {}
        for name in [*BUILT_IN, *sorted(tables.keys() - BUILT_IN)]:
            table = tables.get(name, {})
            if not isinstance(enabled := table.get("enabled", True), bool):
                raise ValueError(f"{name}.enabled must be true or false")
            try:
                if enabled or not (name in BUILT_IN or "import_path" in table):  # A misspelt name is still refused.
                    chosen[name] = choose_model(name, table)
            except ValidationError as error:
                raise ValueError(describe_mistakes(error, name)) from error
        if not chosen:
            raise ValueError("at least one model must be enabled")
        return chosen

    @model_validator(mode="after")
    def _name_known_queries(self) -> Self:
        for name, client in self.clients.items():
            for query in {client.stream, client.rerank_by} - {None, *self.streams.queries}:
                raise ValueError(f"clients.{name}: {unknown('query', str(query), list(self.streams.queries))}")
        return self


def load_settings(path: Path) -> Settings:
    """The settings in a file, or the defaults if there is no such file."""
    # The home goes last on the path, so that a user's model can be imported from it without shadowing a package.
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    settings = read_settings(path, Settings)
    if (model := settings.embeddings.model) and (folder := path.parent / model).is_dir():
        return settings.model_copy(update={"embeddings": EmbeddingSettings(model=str(folder.absolute()))})
    return settings
