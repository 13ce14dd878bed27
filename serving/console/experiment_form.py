"""The form that starts an experiment, as the document that the API takes."""

from collections.abc import Mapping
from typing import Any

from serving.console.fields import BadFieldError, name_in, number_in
from serving.console.rule_form import FACTORS
from suggestry.analytics.experiments.definition import MAX_NAME_CHARACTERS, Experiment, experiment_of
from suggestry.recommend.rules.choices import Choice
from suggestry.recommend.rules.store import MAX_ID_CHARACTERS

VARIANTS = 4
DEFAULTS = {"1.name": "control", "1.share": "50", "1.baseline": "most_read", "2.name": "personal", "2.share": "50"}
"""A variant's fields begin with its number."""
_LIMITS = {"share": (0.1, 100), "dithering": (1, 1000), "discounting": (0, 10), "factor": FACTORS}


def experiment_in(form: Mapping[str, str]) -> Experiment:
    name_in(form.get("id", "").strip(), "The experiment's name", MAX_NAME_CHARACTERS)
    variants: dict[str, Any] = {}
    for number in range(1, VARIANTS + 1):
        own = {key.partition(".")[2]: value.strip() for key, value in form.items() if key.startswith(f"{number}.")}
        if not any(own.values()):
            continue
        if not (name := own.get("name")) or name in variants:
            raise BadFieldError(f"Variant {number} needs a name of its own.")
        variants[name_in(name, f"The name of variant {number}", MAX_NAME_CHARACTERS)] = _variant(name, own)
    if len(variants) < 2:
        raise BadFieldError("An experiment needs at least two variants.")
    if abs((total := 100 * sum(each["share"] for each in variants.values())) - 100) > 1.05:
        raise BadFieldError(f"The shares must add up to 100%, and these add up to {total:g}%.")
    client = name_in(form.get("client", "").strip() or "default", "The client", MAX_ID_CHARACTERS)
    return experiment_of({"client": client, "goal": form.get("goal", "click"), "variants": variants})


def _variant(name: str, fields: dict[str, str]) -> dict[str, Any]:
    def number(field: str) -> float:
        return number_in(fields.get(field, ""), f"The {field} of “{name}”", *_LIMITS[field])

    settings = {field: number(field) for field in ("dithering", "discounting") if fields.get(field)}
    action, section, rules = fields.get("action"), fields.get("section", ""), list[dict[str, Any]]()
    if bool(action) != bool(section) or (fields.get("factor") and action != "boost"):
        raise BadFieldError(f"The rule of “{name}” needs an action and a section, and only a boost has a factor.")
    if action:
        where = Choice("categories", (section,)).where
        rules.append({"action": action, "where": where} | ({"factor": number("factor")} if action == "boost" else {}))
    baseline = fields.get("baseline") or None
    return {"share": number("share") / 100, "baseline": baseline, "settings": settings, "rules": rules}
