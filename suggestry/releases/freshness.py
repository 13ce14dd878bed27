"""What has happened since the current candidate was built."""

import polars as pl
from sqlalchemy import Connection

from suggestry.errors import SuggestryError
from suggestry.home import Home
from suggestry.importing.ledger import hidden_items
from suggestry.pipeline.build import Build
from suggestry.pipeline.inputs import Result
from suggestry.storage.lake import Lake


def change_since_build(home: Home) -> str | None:
    """A candidate that is out of date may still be published, since it is what was reviewed. But people should know."""
    due = next((each for each in Build(home).plan() if each.ready), None)
    return f"A new build would differ, starting at {due.node}: {due.why}. `suggestry run` makes one." if due else None


def require_takedowns_honoured(db: Connection, lake: Lake, candidate: Result) -> None:
    shown = lake.read(candidate.parts["items"]).filter(
        ~pl.col("hidden"), pl.col("item_id").is_in(list(hidden_items(db, lake)))
    )
    if shown.height:
        raise SuggestryError(
            f"{shown['item_id'][0]!r} was hidden after this candidate was built. `suggestry run` builds a new one."
        )
