"""The page on which a person reviews a candidate."""

from assets.links import decision_form
from suggestry.core.rendering import render
from suggestry.pipeline.review import Review


def render_review(review: Review) -> str:
    forms = {decision: decision_form(review.candidate, decision, review.live) for decision in ("approve", "reject")}
    return render("review.html", review=review, **forms)
