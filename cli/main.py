"""The `suggestry` command. Each command imports what it needs when it runs, so that `--help` answers at once."""

import gc
import logging
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from cli import (
    building,
    demo,
    evaluation,
    experiments,
    importing,
    init,
    mail,
    releases,
    reporting,
    rules,
    safekeeping,
    servers,
    streaming,
)
from cli.output import BLOCKED, FAILED, WarningHandler, print_json, say, warn
from suggestry.core.errors import BlockedError, SuggestryError

_WORK_WITHOUT_A_HOME = {
    "demo",
    "init",
    "import",
    "run",
    "restore",
    "serve",
    "ui",
    "up",
    "stream",
    "keys create",
    "rules set",
}


class _Command(TyperCommand):
    """A command that fails if the home does not exist, unless it is one that can start a site.

    Otherwise a mistyped path would be taken for an empty site.
    """

    def invoke(self, ctx: Any) -> Any:
        from suggestry.site.home import HOME_VARIABLE, Home

        if ctx.command_path.partition(" ")[2] not in _WORK_WITHOUT_A_HOME and not (home := Home()).exists():
            raise SuggestryError(
                f"There is no site in {home.path}. Set {HOME_VARIABLE} to the right folder, or start a site there "
                "with `suggestry init URL` or `suggestry import`."
            )
        return super().invoke(ctx)


def _guard_commands(group: typer.Typer) -> None:
    for command in group.registered_commands:
        command.cls = _Command
    for each in group.registered_groups:
        if each.typer_instance:
            _guard_commands(each.typer_instance)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        say(f"suggestry {version('suggestry')}")
        raise typer.Exit


def _options(
    _: Annotated[bool, typer.Option("--version", help="Print the version.", callback=_print_version)] = False,
) -> None:
    """The options that come before a command."""


app = typer.Typer(
    callback=_options,
    help="Turn a site's logs into recommendations that are safe to release. Data lives in $SUGGESTRY_HOME "
    "(./suggestry-home by default).",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for heading, modules in {
    "Getting started": (init, demo, importing),
    "Building and releasing": (building, evaluation, releases),
    "Serving": (servers, rules, experiments, streaming, mail, reporting),
    "Safekeeping": (safekeeping,),
}.items():
    for module in modules:
        for entry in (*module.commands.registered_commands, *module.commands.registered_groups):
            entry.rich_help_panel = heading
        app.add_typer(module.commands)
_guard_commands(app)


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    gc.set_threshold(20_000)  # By default, imports and Numba's compiler spend a tenth of their time collecting.
    logging.basicConfig(handlers=[WarningHandler()], format="%(message)s")
    logging.getLogger("suggestry").setLevel(logging.INFO)
    try:
        app(arguments, prog_name="suggestry")
    except (SuggestryError, OSError) as error:
        warn(str(error))
        if "--json" in arguments:
            print_json({"error": str(error)})
        sys.exit(BLOCKED if isinstance(error, BlockedError) else FAILED)
