"""`review`, `approve`, `reject`, `releases`, `rollback` and `export`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from cli.building import running
from cli.mail import summary_of
from cli.output import AsJson, count, print_json, print_table, say, warn
from suggestry.core.account import account_name

commands = typer.Typer()

Who = Annotated[
    str, typer.Option("--by", default_factory=account_name, show_default="this account", help="Who decides.")
]
WhyOption = Annotated[str, typer.Option(help="The reason, for the record.")]


class Exportable(StrEnum):
    RECOMMENDATIONS = "recommendations"
    FOLLOWS = "follows"
    SIMILAR = "similar"
    DIGESTS = "digests"


@commands.command()
def review(
    candidate: Annotated[str | None, typer.Argument()] = None,
    everything: Annotated[bool, typer.Option("--all", help="Print every check and every sample.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show a candidate's verdict, what has changed, and its lists beside the live ones."""
    from cli.review_summary import print_review
    from suggestry.pipeline import review as reviewing
    from suggestry.site.home import Home

    found = reviewing.review(Home(), candidate)
    if as_json:
        print_json(found)
    else:
        print_review(found, everything=everything)


@commands.command()
def approve(
    candidate: str,
    who: Annotated[
        str | None, typer.Option("--by", show_default="this account", help="Who decides. Needed after a rejection.")
    ] = None,
    waive: Annotated[list[str] | None, typer.Option(metavar="CHECK", help="Accept that this check failed.")] = None,
    why: WhyOption = "",
) -> None:
    """Approve a candidate, and publish it."""
    from suggestry.pipeline.review import change_since_build
    from suggestry.releases import publishing
    from suggestry.site.home import Home

    home = Home()
    with home.lock():
        publishing.approve(home, candidate, who=who, why=why, waive=waive or ())
        with running(home) as runner:
            runner.publish()
    say(f"{candidate} is live.")
    if change := change_since_build(home):
        warn(change)


@commands.command()
def reject(candidate: str, who: Who, why: WhyOption) -> None:
    """Reject a candidate."""
    from assets.verdicts import show_gate
    from resources.instance import open_instance
    from suggestry.releases import publishing
    from suggestry.site.home import Home

    home = Home()
    publishing.reject(home, candidate, who=who, why=why)
    with open_instance(home) as instance:
        show_gate(home, instance)
    say(f"{candidate} is rejected. After a fix, `suggestry run` recomputes only what it affects.")


@commands.command()
def releases(as_json: AsJson = False) -> None:
    """List the releases, and every decision and rollback."""
    from suggestry.releases.history import overview
    from suggestry.site.home import Home

    found = overview(Home())
    if as_json:
        print_json(found)
    elif not found.history:
        say("Nothing has been approved or rejected yet.")
    else:
        releases = [(each.id, each.status, each.published_at, each.approved_by) for each in found.releases]
        print_table(["Release", "Status", "Published (UTC)", "Approved by"], releases)
        say()
        acts = [(each.at, each.who, each.act, each.why) for each in found.history]
        print_table(["When (UTC)", "Who", "Did", "Why"], acts, wrap=["Did", "Why"])


@commands.command()
def rollback(who: Who, release: Annotated[str | None, typer.Argument()] = None, why: WhyOption = "") -> None:
    """Withdraw the live release, and go back to the one before it or to RELEASE."""
    from suggestry.releases.history import roll_back
    from suggestry.site.home import Home

    home = Home()
    live, withdrawn = roll_back(home, release, who=who, why=why)
    say(f"{live} is live, and {withdrawn} is withdrawn.")

    # Dagster is slow to import, so it is loaded only after the rollback has taken effect.
    from assets.release import show_rollback
    from assets.verdicts import show_gate
    from resources.instance import open_instance

    with open_instance(home) as instance:
        show_rollback(instance, live, withdrawn)
        show_gate(home, instance)


@commands.command()
def export(
    what: Exportable,
    file: Annotated[Path, typer.Argument(help="Its name gives the format: .csv, .tsv, .jsonl, .parquet or .avro.")],
    candidate: Annotated[str | None, typer.Option(metavar="ID", help="In place of the live release.")] = None,
    readers: Annotated[
        str | None,
        typer.Option(help="For digests: a condition on users' columns.", show_default="those who have an email"),
    ] = None,
    client: Annotated[
        str | None, typer.Option(help="For digests: the client whose rules they follow.", show_default="email")
    ] = None,
) -> None:
    """Write recommendations, people to follow, similar items, or the digests that are due, to a file.

    Exported digests count as sent.
    """
    if what is Exportable.DIGESTS:
        if candidate:
            raise typer.BadParameter("Digests come from the live release.", param_hint="--candidate")
        _export_digests(file, readers, client)
        return
    if readers is not None or client is not None:
        raise typer.BadParameter("--readers and --client go with `export digests`.")

    from suggestry.core.formats import write_file
    from suggestry.pipeline.whole_export import recommendations
    from suggestry.releases.export import follows, similar_items
    from suggestry.site.home import Home

    rows = {"recommendations": recommendations, "follows": follows, "similar": similar_items}[what](Home(), candidate)
    write_file(rows, file)
    say(f"Wrote {count(rows.height, 'row')} to {file}.")


def _export_digests(file: Path, readers: str | None, client: str | None) -> None:
    import asyncio

    from suggestry.delivery.mail.exporting import export_digests
    from suggestry.delivery.mail.ledger import DigestOutcome
    from suggestry.site.home import Home
    from suggestry.site.settings.mail import CLIENT

    outcomes = asyncio.run(export_digests(Home(), file, readers, client or CLIENT))
    say(f"Wrote {count(outcomes.pop(DigestOutcome.SENT, 0), 'digest')} to {file}.")
    if outcomes:
        say(summary_of(outcomes))
