"""`evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cli.building import running
from cli.output import AsJson, print_json, print_table, say

if TYPE_CHECKING:
    from suggestry.analytics.evaluation import Evaluation

commands = typer.Typer()


@commands.command()
def evaluate(
    report: Annotated[
        Path | None, typer.Option(help="Where to write the HTML report.", show_default="evaluation.html in the home")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Measure every model, every ranker and the final list on held-out data."""
    from suggestry.analytics.evaluation import load_evaluation
    from suggestry.analytics.evaluation_report import render_report
    from suggestry.artifacts.nodes import EVALUATION
    from suggestry.home import Home

    home = Home()
    with running(home) as runner, home.lock():
        runner.compute(EVALUATION)
        found = load_evaluation(home)
    report = report or home.path / "evaluation.html"
    report.write_text(render_report(found), encoding="utf-8")
    if as_json:
        about = {"held_out": found.held_out, "users": found.headline["users"], "rankers": found.chosen}
        verdict = {"verdict": found.verdict, "loses_to_baseline": found.loses}
        print_json(about | verdict | {"report": report, "results": found.results.to_dicts()})
    else:
        _print(found)
        say(f"The report, with intervals and plots, is in {report}")


def _print(found: "Evaluation") -> None:
    from suggestry.analytics.evaluation import SHOWN

    say(f"Held out: {found.held_out}.\n")
    if lists := found.table("all"):
        rows = [
            (name, *(f"{each[key]['value']:.3f}" if key in each else "" for key in SHOWN)) for name, _, each in lists
        ]
        print_table(
            ["List", *(title.replace("@", " @") for title in SHOWN.values())],
            rows,
            wrap=[title.replace("@", " @") for title in SHOWN.values()],
        )
        say()
    say(found.verdict, style="bold")
    say(
        "Rankers: "
        + "; ".join(f"{ranker} for users who are {segment}" for segment, ranker in found.chosen.items())
        + "."
    )
