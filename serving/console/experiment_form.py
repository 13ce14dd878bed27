"""The form that starts an experiment, as the document that the API takes."""

from collections.abc import Mapping
from typing import Any

from suggestry.analytics.experiments.definition import BadExperimentError, Experiment, experiment_of
from suggestry.recommend.rules.choices import Choice

VARIANTS = 4
DEFAULTS = {"1.name": "control", "1.share": "50", "1.baseline": "most_read", "2.name": "personal", "2.share": "50"}
"""A variant's fields begin with its number."""


def experiment_in(form: Mapping[str, str]) -> Experiment:
    variants: dict[str, Any] = {}
    for number in range(1, VARIANTS + 1):
        own = {key.partition(".")[2]: value.strip() for key, value in form.items() if key.startswith(f"{number}.")}
        if not any(own.values()):
            continue
        if not (name := own.get("name")) or name in variants:
            raise BadExperimentError(f"Variant {number} needs a name of its own.")
        variants[name] = _variant(name, own)
    if len(variants) < 2:
        raise BadExperimentError("An experiment needs at least two variants.")
    if abs((total := 100 * sum(each["share"] for each in variants.values())) - 100) > 1.05:
        raise BadExperimentError(f"The shares must add up to 100%, and these add up to {total:g}%.")
    client, goal = form.get("client", "").strip() or "default", form.get("goal", "click")
    return experiment_of({"client": client, "goal": goal, "variants": variants})


def _variant(name: str, fields: dict[str, str]) -> dict[str, Any]:
    def number(field: str) -> float:
        try:
            return float(fields.get(field, ""))
        except ValueError:
            raise BadExperimentError(f"The {field} of {name!r} must be a number.") from None

    settings = {field: number(field) for field in ("dithering", "discounting") if fields.get(field)}
    action, section, rules = fields.get("action"), fields.get("section", ""), list[dict[str, Any]]()
    if bool(action) != bool(section) or (fields.get("factor") and action != "boost"):
        raise BadExperimentError(f"The rule of {name!r} needs an action and a section, and only a boost has a factor.")
    if action:
        where = Choice("categories", (section,)).where
        rules.append({"action": action, "where": where} | ({"factor": number("factor")} if action == "boost" else {}))
    baseline = fields.get("baseline") or None
    return {"share": number("share") / 100, "baseline": baseline, "settings": settings, "rules": rules}
