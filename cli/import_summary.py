"""What `import` says when it is done."""

from typing import TYPE_CHECKING

from cli.output import count, print_table, say, warn

if TYPE_CHECKING:
    from suggestry.ingest.files.importing import Imported

_WITHOUT = {
    "event": "No `event` was found, so each row counts as a save, or as a rating if it has one.",
    "timestamp": "No `timestamp` was found, so the events have no time.",
}


def print_summary(imported: "Imported", table: str) -> None:
    say(f"Imported {count(imported.rows, 'row')} of {table}{f' (import {imported.id})' if imported.id else ''}.")
    for label, fact in _facts(imported).items():
        if fact:
            say(f"  {label:<14}{fact}")
    if imported.replaced:
        print_table(["Replaced", "Rows before", "Rows after"], [(*vars(each).values(),) for each in imported.replaced])
        say(f"`suggestry undo-import {imported.id}` brings the earlier rows back.")
    for warning in imported.warnings:
        warn(warning)
    if imported.rows:
        _warn_of_what_is_unused(imported)


def _facts(imported: "Imported") -> dict[str, str]:
    from suggestry.data.kinds import describe_counts

    dates = [f"{imported.first_day} to {imported.last_day} (UTC)"] if imported.first_day else []
    dates += [f"{count(imported.undated, 'row')} with no time"] if imported.undated else []
    kinds = sorted(imported.kinds.items(), key=lambda kind: -kind[1])
    matched, by_url = imported.matched_events, imported.matched_by_url
    return {
        "Users": f"{imported.users:,}" if imported.users else "",
        "Items": f"{imported.items:,}" if imported.items else "",
        "Dates": ", and ".join(dates),
        "Kinds": ", ".join(f"{kind} ({rows:,})" for kind, rows in kinds),
        "In catalogue": count(matched, "event") + f", {by_url:,} by URL" * bool(by_url) if matched else "",
        "Not in it": describe_counts(imported.commonest_unlisted),
        "Also kept" if imported.users else "Also served": ", ".join(imported.served_columns),
        "Filtered out": ", ".join(f"{count(rows, 'row')} {reason}" for reason, rows in imported.filtered_out.items()),
        "Left out": f"{count(imported.erased_rows, 'row')} of erased users" if imported.erased_rows else "",
    }


def _warn_of_what_is_unused(imported: "Imported") -> None:
    from suggestry.data.kinds import describe_counts
    from suggestry.data.listed import describe_unlisted
    from suggestry.ingest.rows.columns import likely_columns, map_options

    if unused := imported.ignored_columns:
        if imported.absent_columns:
            warn(" ".join(_WITHOUT[name] for name in imported.absent_columns))
        maps = map_options(likely_columns(unused, imported.absent_columns) or {"OURS": "THEIRS"})
        warn(
            f"Columns left out: {', '.join(unused)}. "
            f"To use one: `suggestry undo-import {imported.id}`, and then import with {maps}"
        )
    if imported.unknown_events:
        warn(
            f"Events with unknown names are kept, but filtered out: {describe_counts(imported.unknown_events)}. "
            'To use one, give it a kind under [events.names] in suggestry.toml, such as BOOKMARK = "save".'
        )
    if imported.unlisted_events:
        warn(describe_unlisted(imported.unlisted_events, imported.unlisted_ids))
    if imported.bad_rows:
        warn(f"Skipped {count(imported.bad_rows, 'bad row')}: see {imported.bad_rows_file}")
