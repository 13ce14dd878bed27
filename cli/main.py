"""The `suggestry` command. Each command imports what it needs when it runs, so that `--help` answers at once."""

import logging
import sys

import typer

from cli import building, demo, importing, releasing, servers
from cli.output import BLOCKED, FAILED, print_json, warn
from suggestry.errors import BlockedError, SuggestryError

app = typer.Typer(
    help="Turn a site's logs into recommendations that are safe to release. Data lives in $SUGGESTRY_HOME "
    "(./suggestry-home by default).",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for module in (demo, importing, building, releasing, servers):
    app.add_typer(module.commands)


def main() -> None:
    logging.basicConfig(format="%(message)s", handlers=[_own_messages()])
    logging.getLogger("suggestry").setLevel(logging.INFO)
    try:
        app()
    except (SuggestryError, OSError) as error:
        warn(str(error))
        if "--json" in sys.argv:
            print_json({"error": str(error)})
        sys.exit(BLOCKED if isinstance(error, BlockedError) else FAILED)


def _own_messages() -> logging.Handler:
    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            warn(self.format(record))

    return Handler()
