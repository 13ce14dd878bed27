"""What earlier crawls of a sitemap have fetched, and so what is due now."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, fields
from datetime import UTC, datetime, timedelta

from sqlalchemy import select

from suggestry.core.hashing import hash_value
from suggestry.site.home import Home
from suggestry.storage.bulk import among, replace_all
from suggestry.storage.schema import crawled

_AFTER_FAILURE, _WITHOUT_LASTMOD, _WITH_LASTMOD = timedelta(hours=1), timedelta(days=7), timedelta(days=30)
"""How long until an address is fetched again though its sitemap shows no change. Not every change moves `lastmod`."""
STILL_MISSING_DELAY = timedelta(days=1) - _AFTER_FAILURE
"""How much longer a page waits if it is missing twice in a row."""


@dataclass(frozen=True)
class Visit:
    """One fetch of an address that a sitemap lists: a page, or a sitemap whose pages have all been fetched."""

    url: str
    sitemap: str
    """The sitemap that lists it."""
    modified: datetime | None
    """Its `lastmod` there."""
    item_id: str | None = None
    """The article that the page is or was."""
    failed: bool = False
    """Whether the site did not give a page that it lists. It may be back soon, even after a 404 or a `noindex`."""
    at: datetime = field(default_factory=lambda: datetime.now(UTC))
    """When the wait for the next fetch begins."""

    def is_stale(self, modified: datetime | None) -> bool:
        """Whether the address is due again, now that its sitemap gives this `lastmod`."""
        longest = _AFTER_FAILURE if self.failed else _WITH_LASTMOD if modified else _WITHOUT_LASTMOD
        return modified != self.modified or datetime.now(UTC) - self.at > longest


def load_visits(home: Home, source: str) -> dict[str, Visit]:
    """The last visit to each address under the sitemap at `source`."""
    if not home.path.exists():
        return {}
    columns = [crawled.c[each.name] for each in fields(Visit)]
    with home.state.read() as db:
        return {row.url: Visit(*row) for row in db.execute(select(*columns).filter_by(source=hash_value(source)))}


def save_visits(home: Home, source: str, visits: Iterable[Visit], forgotten: Iterable[str]) -> None:
    source = hash_value(source)  # The address may hold a token.
    rows = [asdict(visit) | {"key": hash_value([source, visit.url]), "source": source} for visit in visits]
    with home.state.write() as db:
        replace_all(db, crawled, rows)
        for is_forgotten in among(crawled.c.key, (hash_value([source, url]) for url in forgotten)):
            db.execute(crawled.delete().where(is_forgotten))
