"""The devices that users have signed in on, whose signed-out reading is theirs too."""

from collections.abc import Collection

import polars as pl

from suggestry.core.errors import DamagedError
from suggestry.data.kinds import SHARED_DEVICE
from suggestry.data.visitors import SIGNS_IN, about_devices, sign_ins
from suggestry.ingest.current import stored_events
from suggestry.privacy.requests import request_erasures
from suggestry.site.home import Home
from suggestry.storage.eventlog.entries import Event
from suggestry.storage.eventlog.log import append


def device_events(home: Home) -> pl.DataFrame:
    """The input of `sign_ins`: each account's first event on each device, and the events that call a device shared."""
    return pl.concat(
        events.filter(about_devices(pl.col("kind")))
        .group_by("user_id", "visitor_id", event="kind")
        .agg(pl.col("timestamp").sort().first())
        for events in stored_events(home)
    )


def erase_devices(home: Home, user_ids: Collection[str]) -> None:
    """Request the erasure of the users' own devices, and mark the other devices that they used as shared."""
    try:
        events, ids = device_events(home), list(user_ids)
    except DamagedError:  # The scrub meets the same file before it changes anything, and says what to do.
        return
    used = events.filter(SIGNS_IN, pl.col("user_id").is_in(ids)).select(id="visitor_id")
    devices = sign_ins(events).filter(pl.col("first_id").is_null()).join(used, "id", "semi")
    declared = events.filter(event=SHARED_DEVICE)["visitor_id"].implode()
    devices = devices.remove(pl.col("owner").is_null() & pl.col("id").is_in(declared))
    # Where nothing says who came first, the reading would otherwise pass to whichever account is left.
    is_theirs = pl.col("owner").is_null() | pl.col("owner").is_in(ids)
    shared = [
        Event(device, None, SHARED_DEVICE, since, visitor_id=device)
        for device, since in devices.remove(is_theirs).select("id", "shared_from").iter_rows()
    ]
    if devices.height:
        with home.state.write() as db:
            append(db, shared)
            request_erasures(db, devices.filter(is_theirs)["id"])
