"""The page on which a person reviews a candidate."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from assets.links import decision_form
from suggestry.releases.review import Review

_TEMPLATES = Environment(loader=PackageLoader("checks", ""), autoescape=True, undefined=StrictUndefined)


def render_review(review: Review) -> str:
    forms = {decision: decision_form(review.candidate, decision, review.live) for decision in ("approve", "reject")}
    return _TEMPLATES.get_template("review.html").render(review=review, **forms)
