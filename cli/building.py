"""`plan` and `run`."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from cli.output import BLOCKED, AsJson, print_json, print_table, say, stderr, warn
from suggestry.core.errors import SuggestryError

if TYPE_CHECKING:
    from assets.runner import Runner
    from suggestry.releases.gate import GateState
    from suggestry.site.home import Home
    from suggestry.storage.artifacts.nodes import Node

commands = typer.Typer()


@contextmanager
def running(home: "Home", *, verbose: bool = False) -> Iterator["Runner"]:
    """A runner on the home's Dagster instance, whose progress shows on a terminal or, if `verbose`, line by line."""
    from assets.runner import Runner
    from definitions import pipeline
    from resources.instance import open_instance

    assets = pipeline(home)
    with stderr.status("Planning") as status, open_instance(home) as instance:
        yield Runner(home, assets, instance, warn if verbose else status.update)


@commands.command()
def plan(as_json: AsJson = False) -> None:
    """Show what `run` would compute, and why."""
    from suggestry.pipeline.build import Build
    from suggestry.pipeline.lifecycle import left_in_log, pending_work
    from suggestry.site.home import Home

    found = (build := Build(Home())).plan()
    checks_due = bool(pending_work(build))
    if waiting := left_in_log(build.home):
        warn(waiting)
    if as_json:
        print_json(
            {"plan": [due.node._asdict() | {"why": due.why, "ready": due.ready} for due in found], "checks": checks_due}
        )
    elif not found and checks_due:
        say("Nothing needs computing, but the checks are due.")
    elif not found:
        say("Everything else is up to date." if waiting else "Everything is up to date.")
    else:
        alike: dict[tuple[str, str], list[Node]] = {}
        for due in found:
            why = due.why.replace(f"[{due.node.partition}]", "")
            alike.setdefault(
                (due.node.asset, why if due.ready else re.sub(r"^if .*", "if its inputs change", why)), []
            ).append(due.node)
        print_table(["Compute", "Why"], [(_summarise(nodes), why) for (_, why), nodes in alike.items()], wrap=["Why"])


@commands.command()
def run(
    latest: Annotated[
        bool,
        typer.Option("--latest", help="Take in the inbox, and all that has been posted, even while a fix is awaited."),
    ] = False,
    verbose: Annotated[bool, typer.Option("--verbose", help="Print each stage and shard as it goes.")] = False,
    as_json: AsJson = False,
) -> None:
    """Compute what is out of date, run the checks, and stop at the gate."""
    from suggestry.pipeline.lifecycle import left_in_log
    from suggestry.site.home import Home

    current, computed = bring_up_to_date(home := Home(), latest=latest, verbose=verbose)
    if waiting := left_in_log(home):
        warn(waiting)
    if as_json:
        print_json(
            {
                "candidate": current.candidate,
                "status": current.status,
                "summary": current.summary,
                "live": current.live,
                "now": current.manifest.facts["now"],
                "computed": [node._asdict() | {"partition": node.partition or None} for node in computed],
                "checks": [
                    {"name": each.name, "passed": each.passed, "warns": each.warns, "detail": each.detail}
                    for each in current.verdicts
                ],
            }
        )
    else:
        _report(current, computed)
    if current.status == "blocked":
        raise typer.Exit(BLOCKED)


def bring_up_to_date(home: "Home", *, latest: bool, verbose: bool) -> tuple["GateState", list["Node"]]:
    from suggestry.pipeline.build import Build
    from suggestry.pipeline.lifecycle import begin_build, conclude, pending_work
    from suggestry.storage.notices import notify

    with home.lock():
        begin_build(home, latest=latest)
        # Loading Dagster would double the time of a run that has nothing to do.
        if not pending_work(build := Build(home)) and (current := conclude(build)).status != "approved":
            return current, []
        with running(home, verbose=verbose) as runner:
            try:
                return runner.run(), runner.computed
            except SuggestryError as error:
                notify(home.state, home.settings.notices, str(datetime.now(UTC)), f"`suggestry run` failed: {error}")
                raise


def _report(current: "GateState", computed: list["Node"]) -> None:
    say(f"Computed {_summarise(computed)}." if computed else "Nothing was out of date.")
    if now := current.manifest.facts["now"]:
        say(f"The data ends at {datetime.fromisoformat(now):%Y-%m-%d %H:%M} UTC, which is “now” for this build.")
    say(current.summary, style="bold")
    if current.status in ("awaiting_approval", "blocked"):
        say(f"  suggestry review {current.candidate}")
    if current.status == "awaiting_approval":
        say(f"  suggestry approve {current.candidate}")


def _summarise(nodes: list["Node"]) -> str:
    by_asset = {node.asset: node for node in nodes}
    counts = Counter(node.asset for node in nodes)
    return ", ".join(f"{asset} ({n:,} partitions)" if n > 1 else str(by_asset[asset]) for asset, n in counts.items())
