"""`evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cli.building import running
from cli.output import AsJson, print_json, print_table, say, say_wrapped, warn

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
    """Measure the served lists by replay, and every model, ranker and nightly list on held-out data."""
    from suggestry.analytics.evaluation import load_evaluation
    from suggestry.analytics.evaluation_report import render_report
    from suggestry.pipeline.lifecycle import begin_build, left_in_log
    from suggestry.releases.gate import current_candidate
    from suggestry.site.home import Home
    from suggestry.storage.artifacts.nodes import EVALUATION

    home = Home()
    with home.lock():
        with home.state.read() as db:
            is_first = not current_candidate(db)
        if is_first:  # Later, taking in posts would leave the candidate out of date, and measure another build.
            begin_build(home)
        with running(home) as runner:
            runner.compute(EVALUATION)
        found, waiting = load_evaluation(home), left_in_log(home)
    report = report or home.path / "evaluation.html"
    report.write_text(render_report(found, waiting), encoding="utf-8")
    if waiting:
        warn(waiting)
    if as_json:
        served = {"candidate": found.candidate, "served": found.served | {"verdicts": found.served_verdicts}}
        about = {"held_out": found.held_out, "users": found.headline["users"], "groups": found.sizes}
        verdict = {"rankers": found.chosen, "verdict": found.verdict, "loses_to_baseline": found.loses}
        print_json(served | about | verdict | {"report": report, "results": found.results.to_dicts()})
    else:
        say_wrapped(f"{found.subject}\n")
        _print_served(found)
        _print_nightly(found)
        say(f"The report, with intervals and plots, is in {report}")


def _print_served(found: "Evaluation") -> None:
    from suggestry.analytics.evaluation import NOTHING_REPLAYED

    say_wrapped("\n".join(found.served_verdicts.values()) or NOTHING_REPLAYED, style="bold")
    if groups := found.served["groups"]:
        figures = ("hit", "mrr", "baseline_hit", "baseline_mrr")
        headings = ["Hit @10", "MRR @10", "Baseline hit @10", "Baseline MRR @10"]
        rows = [(group, *(f"{each[name][0]:.3f}" for name in figures)) for group, each in groups.items()]
        say()
        print_table(["Served to", *headings], rows, wrap=headings)
        say_wrapped(f"The baseline is {found.served_baseline}, which did best on earlier reads.")
    say()


def _print_nightly(found: "Evaluation") -> None:
    from suggestry.analytics.evaluation import SHOWN

    say_wrapped(f"The nightly lists. Held out: {found.held_out}.\n")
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
    say_wrapped(found.verdict, style="bold")
    say_wrapped(
        "Rankers: "
        + "; ".join(f"{ranker} for users who are {segment}" for segment, ranker in found.chosen.items())
        + "."
    )
