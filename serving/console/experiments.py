"""The experiments' pages: see results, start, stop and delete one, and adopt a variant."""

import json
from collections.abc import Mapping
from typing import NamedTuple, get_args

import msgspec
from litestar import get, post

from serving.console import experiment_form
from serving.console.access import staff_of
from serving.console.drafts import held_back
from serving.console.fields import BadFieldError, fingerprint
from serving.console.rendering import done, render
from serving.context import AnyRequest, worker_of
from serving.pages.responses import HtmlResponse, url
from serving.pages.sessions import form_of
from suggestry.analytics.experiments import store
from suggestry.analytics.experiments.definition import GOALS, BadExperimentError, Experiment
from suggestry.analytics.experiments.report import ExperimentReport, VariantReport, describe_lift
from suggestry.delivery.console.experiments import check_experiment, report, start
from suggestry.delivery.console.lookups import common_values, known_clients
from suggestry.delivery.console.previews import ListName, Preview, preview_variants
from suggestry.recommend.rules.actions import BadRuleError

_PAGE = "/console/experiments"
_PREVIEW = f"{_PAGE}/preview"
_MISTAKES = BadFieldError, BadExperimentError, BadRuleError, store.ExperimentConflictError
_MARGIN = 3
"""Percent of a plot's width."""


class IntervalPlot(NamedTuple):
    """Places across a plot, in percent. An interval with no upper limit runs off its end."""

    zero: float
    low: float
    estimate: float | None
    high: float


@get(_PAGE)
async def experiments(request: AnyRequest) -> HtmlResponse:
    """The results of those that are running or adopted, or of the one that `id` names."""
    worker, named = worker_of(request), request.query_params.get("id")
    found = await worker.read(lambda db: [store.get_experiment(db, named)] if named else store.list_experiments(db))
    return render(
        request,
        "experiments",
        reports=[await report(worker, each) for each in found if named or each.adopted or not each.stopped],
        stopped=[each for each in found if each.stopped and not (named or each.adopted)],
        named=named,
        goals=GOALS,
        describe_lift=describe_lift,
        describe_variant=_described,
        plots_of=_plots,
    )


@get(f"{_PAGE}/new")
async def new(request: AnyRequest) -> HtmlResponse:
    return await _form(request, experiment_form.DEFAULTS)


@get(_PREVIEW)
async def preview(request: AnyRequest) -> HtmlResponse:
    form = dict(request.query_params.items())
    try:
        experiment, previews = await _previews(request, form)
    except _MISTAKES as error:
        return await _form(request, form, str(error))
    return await _form(request, form | {"previewed": fingerprint(experiment)}, experiment=experiment, previews=previews)


@post(f"{_PAGE}/new", opt={"preview": _PREVIEW})
async def begin(request: AnyRequest) -> HtmlResponse:
    """An experiment that has a warning starts only once its preview has shown that."""
    worker, form = worker_of(request), await form_of(request)
    try:
        experiment, previews = await _previews(request, form)
    except _MISTAKES:
        return held_back(request)  # The preview's page names the mistake.
    is_doubtful = experiment.client not in await known_clients(worker) or any(p.warnings for p in previews.values())
    if is_doubtful and form.get("previewed") != fingerprint(experiment):
        return held_back(request)
    try:
        await start(worker, form["id"].strip(), experiment, staff_of(request).name)
    except _MISTAKES as error:
        return await _form(request, form, str(error))
    return done(_PAGE, "The experiment has started.")


@post(f"{_PAGE}/stop")
async def stop(request: AnyRequest) -> HtmlResponse:
    worker, who, named = worker_of(request), staff_of(request).name, (await form_of(request)).get("id", "")
    await worker.write(lambda db: store.stop_experiment(db, named, who, worker.clock()))
    return done(url(_PAGE, id=named), "The experiment is stopped.")


@post(f"{_PAGE}/adopt")
async def adopt(request: AnyRequest) -> HtmlResponse:
    worker, who, form = worker_of(request), staff_of(request).name, await form_of(request)
    named, variant = form.get("id", ""), form.get("variant", "")
    await worker.write(lambda db: store.adopt_variant(db, named, variant, who, worker.clock()))
    return done(url(_PAGE, id=named), f"Every reader now gets “{variant}”.")


@post(f"{_PAGE}/undo")
async def undo(request: AnyRequest) -> HtmlResponse:
    worker, who, form = worker_of(request), staff_of(request).name, await form_of(request)
    named, shown = form.get("id", ""), form.get("variant")
    await worker.write(lambda db: store.undo_adoption(db, named, shown, who, worker.clock()))
    return done(url(_PAGE, id=named), "The adoption is undone.")


@post(f"{_PAGE}/delete")
async def remove(request: AnyRequest) -> HtmlResponse:
    worker, who, named = worker_of(request), staff_of(request).name, (await form_of(request)).get("id", "")
    await worker.write(lambda db: store.delete_experiment(db, named, who, worker.clock()))
    return done(_PAGE, "The experiment is deleted.")


async def _previews(request: AnyRequest, form: Mapping[str, str]) -> tuple[Experiment, dict[str, Preview]]:
    worker, experiment = worker_of(request), experiment_form.experiment_in(form)
    await check_experiment(worker, experiment)
    shown: ListName = next((each for each in get_args(ListName) if each == form.get("shown_list")), "recommendations")
    return experiment, await preview_variants(worker, experiment, shown)


async def _form(
    request: AnyRequest, form: Mapping[str, str], mistake: str | None = None, **outcome: object
) -> HtmlResponse:
    worker = worker_of(request)
    offered = {
        "form": form,
        "mistake": mistake,
        "clients": await known_clients(worker),
        "sections": common_values(worker.current().live.catalogue).get("categories", []),
        "variants": experiment_form.VARIANTS,
        "previews": None,
    }
    return render(request, "experiment_form", 400 if mistake else 200, **offered | outcome)


def _described(variant: VariantReport) -> list[str]:
    """What sets a variant apart, a phrase for each thing."""
    rules = msgspec.to_builtins(list(variant.rules.values()) if isinstance(variant.rules, dict) else variant.rules)
    return [
        "Most read" if variant.baseline else "Personal lists",
        *(f"{name} = {json.dumps(value)}" for name, value in variant.settings.items()),
        *(", ".join([rule.pop("action"), *(f"{name} {value}" for name, value in rule.items())]) for rule in rules),
    ]


def _plots(found: ExperimentReport) -> dict[str, IntervalPlot]:
    """Of each variant that has a lift, on one scale."""
    lifts = {name: each.lift for name, each in found.variants.items() if each.lift}
    ends = [-0.05, 0.05, *(end for lift in lifts.values() for end in msgspec.structs.astuple(lift) if end is not None)]

    def place(lift: float) -> float:
        return round(_MARGIN + (100 - 2 * _MARGIN) * (lift - min(ends)) / (max(ends) - min(ends)), 1)

    return {
        name: IntervalPlot(
            place(0),
            place(lift.low),
            None if lift.estimate is None else place(lift.estimate),
            100 if lift.high is None else place(lift.high),
        )
        for name, lift in lifts.items()
    }


HANDLERS = [experiments, new, preview, begin, stop, adopt, undo, remove]
