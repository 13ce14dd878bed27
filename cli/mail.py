"""`email` and `link`."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cli.output import FAILED, AsJson, count, print_json, say, warn

if TYPE_CHECKING:
    from suggestry.delivery.mail.digests import Preview
    from suggestry.delivery.mail.ledger import DigestOutcome

commands = typer.Typer()

_WORDING = {
    "sent": "Sent",
    "due": "Would be sent",
    "already_sent": "Had one lately",
    "unconfirmed": "May have had one in a run that was cut short, so not sent again",
    "unsubscribed": "Unsubscribed",
    "nothing_to_suggest": "Nothing new to suggest",
    "bad_address": "No usable address",
    "refused": "Refused by the mail server",
    "bounced": "Not tried, since the mail server has refused the address for good",
    "deferred": "Put off by the mail server, and tried again by the next run",
}


@commands.command()
def email(
    users: Annotated[list[str] | None, typer.Option("--user", help="Only this reader. Can be repeated.")] = None,
    preview: Annotated[bool, typer.Option("--preview", help="Print one digest. Send and record nothing.")] = False,
    html: Annotated[Path | None, typer.Option(help="With --preview: write its HTML to this file.")] = None,
    retry_bounced: Annotated[
        bool, typer.Option("--retry-bounced", help="Also try addresses that the mail server has refused for good.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Send a digest of recommendations to each reader who is due one. Safe to run again."""
    import asyncio

    from suggestry.delivery.mail.digests import preview_digests, send_digests
    from suggestry.delivery.mail.ledger import DigestOutcome
    from suggestry.site.home import Home

    if html and not preview:
        raise typer.BadParameter("It goes with --preview.", param_hint="--html")
    if preview:
        _show(asyncio.run(preview_digests(Home(), users or (), retry_bounced=retry_bounced)), html, as_json=as_json)
        return
    outcomes = asyncio.run(send_digests(Home(), users or (), retry_bounced=retry_bounced))
    if as_json:
        print_json(_counts(outcomes))
    else:
        say(summary_of(outcomes))
    if outcomes[DigestOutcome.REFUSED] or outcomes[DigestOutcome.DEFERRED]:
        raise typer.Exit(FAILED)


@commands.command()
def link(
    user: Annotated[str | None, typer.Argument(help="The reader's id.")] = None,
    newsfeed: Annotated[bool, typer.Option("--newsfeed", help="Lead to the newsfeed, not the portal.")] = False,
    admin: Annotated[bool, typer.Option("--admin", help="Sign in for 12 hours to pick any reader.")] = False,
    revoke: Annotated[bool, typer.Option("--revoke", help="End every link that the reader has been given.")] = False,
) -> None:
    """Print a link that signs a reader, or an admin, in to the portal and the newsfeed, or revoke a reader's."""
    from suggestry.delivery.portal.links import Links, revoke_links
    from suggestry.site.home import Home

    if admin == (user is not None) or (admin and (newsfeed or revoke)):
        raise typer.BadParameter("Give a reader's id, or --admin alone.")
    if user is None:
        print(Links.of(Home()).for_admin())
    elif revoke:
        from suggestry.privacy.disclosure import check_reader_is_known

        with (home := Home()).state.write() as db:
            revoke_links(db, user)  # Even for an unknown id, since links can be made for any.
        check_reader_is_known(home, user)
        say(f"The links of {user} are revoked, and they are signed out. New links will work.")
    else:
        links = Links.of(Home()).for_reader(user)
        print(links.newsfeed if newsfeed else links.portal)


def _show(preview: "Preview", html: Path | None, *, as_json: bool) -> None:
    digest = preview.digest
    if html:
        html.write_text(digest.html, "utf-8")
    if as_json:
        shown = {"user_id": preview.user_id, "subject": digest.subject, "text": digest.text, "html": digest.html}
        print_json(_counts(preview.outcomes) | {"preview": shown})
    else:
        say(digest.text)
        warn(f"\nThat is the digest of {preview.user_id}. Nothing was sent, and its links do not work.")
        warn(summary_of(preview.outcomes))


def _counts(outcomes: Mapping["DigestOutcome", int]) -> dict[str, int]:
    return dict.fromkeys(_WORDING, 0) | {outcome.value: readers for outcome, readers in outcomes.items()}


def summary_of(outcomes: Mapping["DigestOutcome", int]) -> str:
    counts = _counts(outcomes).items()
    return "\n".join(f"{_WORDING[name]}: {count(readers, 'reader')}." for name, readers in counts if readers)
