"""Links within the Dagster UI."""

import dagster as dg

EVALUATION_PAGE = "/evaluation"


def review_page(candidate: str) -> str:
    return f"/review/{candidate}"


def gate_links(candidate: str) -> dict[str, dg.MetadataValue[str]]:
    """Markdown would hide behind a button in the UI, so this is a plain URL."""
    return {"review": dg.MetadataValue.url(review_page(candidate))}
