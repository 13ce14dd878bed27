"""Add to `suggestry.toml`, and keep its comments and layout."""

from collections.abc import Sequence

import tomlkit

from suggestry.core.errors import SuggestryError
from suggestry.core.formats import replacing
from suggestry.site.home import Home
from suggestry.site.settings.ingest import MAX_FEEDS, FeedSettings


def add_feeds(home: Home, urls: Sequence[str]) -> None:
    """Add to `[feeds] urls` those that it lacks."""
    with home.lock():
        path, known = home.settings_file.resolve(), home.section("feeds", FeedSettings).urls
        if not (new := [url for url in urls if url not in known]):
            return
        if len(known) + len(new) > MAX_FEEDS:
            raise SuggestryError(f"{path} cannot take {', '.join(new)}, since the limit is {MAX_FEEDS} feeds.")
        settings = tomlkit.parse(path.read_text("utf-8-sig") if path.exists() else "")
        settings.setdefault("feeds", {}).setdefault("urls", []).extend(new)
        with replacing(path) as file:
            file.write(tomlkit.dumps(settings).encode())
