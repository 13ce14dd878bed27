"""`erase`, `user-data`, `backup` and `restore`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cli.output import print_json, say, stderr
from suggestry.core.errors import SuggestryError

if TYPE_CHECKING:
    from suggestry.site.home import Home

commands = typer.Typer()

_DASHES = {"ignore_unknown_options": True}
"""Lets an argument start with a dash, since an id may be a negative number."""


@commands.command(context_settings=_DASHES)
def erase(users: Annotated[list[str], typer.Argument(metavar="USER...", help="Their ids.")]) -> None:
    """Erase users from every response and every file, for good. Nothing more is stored under their ids."""
    from suggestry.privacy.requests import request_erasures
    from suggestry.privacy.scrubbing import finish_erasures

    if mistyped := [user for user in users if user.startswith("--")]:
        raise typer.BadParameter(f"There is no option {mistyped[0]}.")
    home = _home_with_data()
    with home.state.write() as db:
        request_erasures(db, users)
    with stderr.status("No response shows them now. Taking them out of the files"):
        finish_erasures(home)
    say(f"Erased {', '.join(users)}. The live release goes on without them, and the next `run` computes the rest anew.")


@commands.command(context_settings=_DASHES)
def user_data(user: Annotated[str, typer.Argument(help="Their id.")]) -> None:
    """Print what is stored about a user, as JSON."""
    from suggestry.privacy.disclosure import data_about

    print_json(data_about(_home_with_data(), user))


@commands.command()
def backup(folder: Annotated[Path, typer.Argument(help="A new or empty folder.", file_okay=False)]) -> None:
    """Copy the site to a folder, as of one moment. The service can go on running."""
    from suggestry.privacy.backup import back_up

    with stderr.status("Copying"):
        label = back_up(_home_with_data(), folder)
    say(f"Backed up the site as of {label.taken_at:%Y-%m-%d %H:%M:%S} UTC to {folder}.")


@commands.command()
def restore(
    folder: Annotated[Path, typer.Argument(help="What `backup` wrote.")],
    force: Annotated[bool, typer.Option("--force", help="Replace the site that the home holds.")] = False,
) -> None:
    """Put a backup in this home's lake and database. A running service switches to it."""
    from suggestry.privacy.restore import restore
    from suggestry.site.home import Home

    with stderr.status("Verifying and copying"):
        label = restore(Home(), folder, force=force)
    say(f"Restored the site as of {label.taken_at:%Y-%m-%d %H:%M:%S} UTC. Its settings are in {folder / 'settings'}.")


def _home_with_data() -> "Home":
    """The home, which must hold data. In an empty one, these commands would report success after doing nothing."""
    from suggestry.site.home import Home
    from suggestry.storage.site import is_empty

    with (home := Home()).state.read() as db:
        if is_empty(db):
            raise SuggestryError(f"There is no site in {home.path}. Set SUGGESTRY_HOME to the right folder.")
    return home
