"""How every build begins."""

from suggestry.erasure.scrubbing import finish_erasures
from suggestry.home import Home
from suggestry.importing.firehose import take_deliveries
from suggestry.importing.inbox import empty_inbox
from suggestry.importing.posted import take_in
from suggestry.online.log import end_of_log
from suggestry.pipeline.holding import awaits_a_fix
from suggestry.pipeline.pinning import pinned_offset
from suggestry.releases.gate import current_candidate


def begin_build(home: Home, *, latest: bool = False) -> None:
    """Pin the build to the end of the log or, if the last one needs a fix, to where that one was pinned.

    Otherwise live traffic would turn every fix into a full rerun. `latest` overrides that, and imports the inbox too.
    """
    with home.lock():
        if latest:
            empty_inbox(home)
        with home.state.read() as db:
            pinned, end, held = pinned_offset(db), end_of_log(db), not latest and awaits_a_fix(db, home)
        # After the end has been read, so that no erasure which the build's offset covers is still in its data.
        finish_erasures(home)
        if not held:
            take_deliveries(home)
        _discard_damaged_parts(home)
        take_in(home, pinned, pinned if held else end)


def _discard_damaged_parts(home: Home) -> None:
    """The planner then finds the candidate incomplete, and has it computed again."""
    with home.state.read() as db:
        parts = candidate.parts.values() if (candidate := current_candidate(db)) else ()
    home.lake.delete([part.key for part in parts if not home.lake.is_sound(part)])
