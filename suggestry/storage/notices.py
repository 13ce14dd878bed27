"""Tell the team, through a webhook that takes Slack's format."""

import html
import logging

from pydantic import HttpUrl, Secret
from sqlalchemy import select

from suggestry.core.section import Section
from suggestry.core.webhooks import NO_REPLY, post_json
from suggestry.storage.schema import notices
from suggestry.storage.state import State, replace_row

logger = logging.getLogger(__name__)


class NoticeSettings(Section):
    webhook_url: Secret[HttpUrl] | None = None
    """Where the team's notices are posted as `{"text": "..."}`, which Slack's incoming webhooks take."""
    readers_webhook_url: Secret[HttpUrl] | None = None
    """Where the service posts the notifications that are meant for readers."""
    ui_url: str = "http://127.0.0.1:3000"
    """Where the team reaches `suggestry ui`. Notices link to it, and the UI answers to this name behind a proxy."""


def is_wanted(state: State, settings: NoticeSettings, key: str) -> bool:
    """Whether there is a webhook, and it has not had the notice with this key."""
    with state.read() as db:
        return settings.webhook_url is not None and not db.scalar(select(notices.c.key).filter_by(key=key))


def notify(state: State, settings: NoticeSettings, key: str, text: str) -> bool:
    """Send a notice, if it is wanted. False if the webhook did not take it, which never stops a build."""
    if settings.webhook_url is None or not is_wanted(state, settings, key):
        return True
    # Slack reads <...> as links and mentions, and a notice may quote a site's own names.
    problem = post_json(settings.webhook_url, {"text": html.escape(text, quote=False)})
    if problem not in (None, NO_REPLY):
        logger.warning("The webhook did not take a notice (%s).", problem)
        return False
    with state.write() as db:
        replace_row(db, notices, key=key)
    return True
