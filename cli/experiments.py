"""`experiments`, with which to learn whether one kind of list beats another."""

import json
import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from cli.output import AsJson, print_json, print_table, say, say_wrapped, warn
from cli.rules import Who
from suggestry.core.errors import SuggestryError

if TYPE_CHECKING:
    from suggestry.analytics.experiments.report import ExperimentReport
    from suggestry.delivery.worker import Worker

commands = typer.Typer()
experiments = typer.Typer(help="Split a client's readers among variants, and compare them.", no_args_is_help=True)
commands.add_typer(experiments, name="experiments")

ExperimentId = Annotated[str, typer.Argument(metavar="ID", help="A name of your choice for the experiment.")]
_AGAINST_MOST_READ = {"control": {"share": 0.5, "baseline": "most_read"}, "personal": {"share": 0.5}}

T = TypeVar("T")


@experiments.command()
def start(
    experiment_id: ExperimentId,
    who: Who,
    client: Annotated[str, typer.Option(help="The client whose readers are split.")] = "default",
    goal: Annotated[str, typer.Option(help="What decides the winner: click, finish, convert or return.")] = "click",
    variants: Annotated[
        str | None, typer.Option(help="Each variant by its name, as JSON.", show_default='half get "most read"')
    ] = None,
) -> None:
    """Start an experiment. Running services follow it at once."""
    from suggestry.analytics.experiments.definition import experiment_of
    from suggestry.delivery.console import experiments

    try:
        given = _AGAINST_MOST_READ if variants is None else json.loads(variants)
    except json.JSONDecodeError as error:
        raise SuggestryError(f"--variants is not JSON: {error}.") from error
    experiment = experiment_of({"client": client, "goal": goal, "variants": given})
    _with_worker(lambda worker: experiments.start(worker, experiment_id, experiment, who))
    say(f"The readers of the client {client} are now split among: {', '.join(experiment.variants)}.")


@experiments.command()
def show(experiment_id: ExperimentId, as_json: AsJson = False) -> None:
    """Print an experiment's result so far."""
    import msgspec

    from suggestry.analytics.experiments.store import get_experiment
    from suggestry.delivery.console.experiments import report
    from suggestry.site.home import Home

    with Home().state.read() as db:
        started = get_experiment(db, experiment_id)
    found = _with_worker(lambda worker: report(worker, started))
    if as_json:
        print_json(msgspec.to_builtins(found))
    else:
        _print_report(found)


@experiments.command("list")
def list_(as_json: AsJson = False) -> None:
    """List the experiments, with those that are running first."""
    import msgspec

    from suggestry.analytics.experiments.report import ExperimentSummary
    from suggestry.analytics.experiments.store import list_experiments
    from suggestry.site.home import Home

    with Home().state.read() as db:
        found = list(map(ExperimentSummary.of, list_experiments(db)))
    if as_json:
        print_json({"experiments": msgspec.to_builtins(found)})
    else:
        rows = [
            (each.id, each.client, each.started, each.started_by, each.stopped or "running", adopted)
            for each in found
            for adopted in [each.adopted.variant if each.adopted else ""]
        ]
        print_table(["Id", "Client", "Started (UTC)", "By", "Stopped", "Adopted"], rows)


@experiments.command()
def stop(experiment_id: ExperimentId, who: Who) -> None:
    """Stop an experiment, and keep its result."""
    from suggestry.analytics.experiments.store import stop_experiment
    from suggestry.site.home import Home

    with Home().state.write() as db:
        stopped = stop_experiment(db, experiment_id, who, time.time())
    say("The experiment is stopped.")
    if not stopped.adopted:
        say(f"The client {stopped.experiment.client} has its usual lists again, whichever variant won.")
        say("To give every reader a variant instead, use `suggestry experiments adopt`.")


@experiments.command()
def adopt(
    experiment_id: ExperimentId, variant: Annotated[str, typer.Argument(help="The variant's name.")], who: Who
) -> None:
    """End an experiment, and give one variant to all of its client's readers."""
    from suggestry.analytics.experiments.store import adopt_variant
    from suggestry.site.home import Home

    with Home().state.write() as db:
        adopted = adopt_variant(db, experiment_id, variant, who, time.time())
    say(f"Every reader of the client {adopted.experiment.client} now gets {variant}.")


@experiments.command()
def undo(experiment_id: ExperimentId, who: Who) -> None:
    """Undo the adoption of an experiment's variant."""
    from suggestry.analytics.experiments.store import undo_adoption
    from suggestry.site.home import Home

    with Home().state.write() as db:
        undone = undo_adoption(db, experiment_id, None, who, time.time())
    if undone.adopted:
        say(f"Every reader of the client {undone.experiment.client} gets {undone.adopted.variant} again.")
    else:
        say(f"No variant of {undone.id} is adopted now.")


@experiments.command()
def delete(experiment_id: ExperimentId, who: Who) -> None:
    """Delete an experiment and its result. If it is running, that stops it."""
    from suggestry.analytics.experiments.store import delete_experiment
    from suggestry.site.home import Home

    with Home().state.write() as db:
        delete_experiment(db, experiment_id, who, time.time())
    say("The experiment is deleted.")


def _with_worker(work: Callable[["Worker"], Awaitable[T]]) -> T:
    import asyncio
    from contextlib import closing

    from suggestry.delivery.worker import Worker
    from suggestry.site.home import Home

    async def run() -> T:
        return await work(worker)

    with closing(Worker(Home())) as worker:
        worker.refresh()
        return asyncio.run(run())


def _print_report(found: "ExperimentReport") -> None:
    from suggestry.analytics.experiments.definition import GOALS
    from suggestry.analytics.experiments.report import describe_lift

    def percent(rate: float | None) -> str:
        return "" if rate is None else f"{rate:.2%}"

    counted, goal_rate = GOALS[found.goal]
    rates = dict.fromkeys([goal_rate, "click_rate", "save_rate"])
    rows = [
        (name, each.readers, *(percent(getattr(each, rate)) for rate in rates), lift)
        for name, each in found.variants.items()
        for lift in ["(the control)" if name == found.control else describe_lift(each.lift)]
    ]
    headings = [*(rate.replace("_", " ").capitalize() for rate in rates), f"Lift in {counted} (95% interval)"]
    print_table(["Variant", "Readers", *headings], rows, wrap=headings)
    say_wrapped(f"\n{found.verdict}")
    if found.adopted:
        say(f"{found.adopted.variant} was adopted by {found.adopted.who}.")
    for warning in found.warnings:
        warn(warning)
