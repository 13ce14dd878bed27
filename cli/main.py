"""The `suggestry` command. Each command imports what it needs when it runs, so that `--help` answers at once."""

import logging
import sys

import typer

from cli import building, demo, evaluation, importing, mail, releases, reporting, rules, safekeeping, servers, streaming
from cli.output import BLOCKED, FAILED, WarningHandler, print_json, warn
from suggestry.errors import BlockedError, SuggestryError

app = typer.Typer(
    help="Turn a site's logs into recommendations that are safe to release. Data lives in $SUGGESTRY_HOME "
    "(./suggestry-home by default).",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for heading, modules in {
    "Getting started": (demo, importing),
    "Building and releasing": (building, evaluation, releases),
    "Serving": (servers, rules, streaming, mail, reporting),
    "Safekeeping": (safekeeping,),
}.items():
    for module in modules:
        for entry in (*module.commands.registered_commands, *module.commands.registered_groups):
            entry.rich_help_panel = heading
        app.add_typer(module.commands)


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    logging.basicConfig(handlers=[WarningHandler()], format="%(message)s")
    logging.getLogger("suggestry").setLevel(logging.INFO)
    try:
        app(arguments, prog_name="suggestry")
    except (SuggestryError, OSError) as error:
        warn(str(error))
        if "--json" in arguments:
            print_json({"error": str(error)})
        sys.exit(BLOCKED if isinstance(error, BlockedError) else FAILED)
