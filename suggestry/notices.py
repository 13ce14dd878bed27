"""Tell the team, through a webhook that takes Slack's format."""

import html
import logging

from pydantic import HttpUrl, Secret
from sqlalchemy import select

from suggestry.section import Section
from suggestry.storage.schema import notices
from suggestry.storage.state import State, replace_row
from suggestry.webhooks import post_json

logger = logging.getLogger(__name__)


class NoticeSettings(Section):
    webhook_url: Secret[HttpUrl] | None = None
    readers_webhook_url: Secret[HttpUrl] | None = None
    """Where the service posts the notifications that are meant for readers."""
    ui_url: str = "http://127.0.0.1:3000"
    """Where the team reaches `suggestry ui`, for the links in notices."""


def notify(state: State, settings: NoticeSettings, key: str, text: str) -> None:
    """Send a notice, unless one with this key has been delivered. A webhook that is down never stops a build."""
    with state.read() as db:
        if settings.webhook_url is None or db.scalar(select(notices.c.key).filter_by(key=key)):
            return
    # Slack reads <...> as links and mentions, and a notice may quote a site's own names.
    if problem := post_json(settings.webhook_url, {"text": html.escape(text, quote=False)}):
        logger.warning("The webhook did not take a notice (%s).", problem)
        return
    with state.write() as db:
        replace_row(db, notices, key=key)
