"""Links within the Dagster UI."""

from urllib.parse import quote

import dagster as dg
import yaml

from suggestry.core.account import account_name

EVALUATION_PAGE = "/evaluation"


def review_page(candidate: str) -> str:
    return f"/review/{candidate}"


def decision_form(candidate: str, decision: str, compared_with: str | None = None) -> str:
    """The Launchpad of the `decide` job, filled in."""
    config = {"candidate": candidate, "decision": decision, "reviewer": account_name(), "why": "", "waive": []}
    config |= {"compared_with": compared_with} if compared_with else {}
    run_config = yaml.safe_dump({"ops": {"record_decision": {"config": config}}}, sort_keys=False)
    return f"/locations/suggestry/jobs/decide/playground/setup?config={quote(run_config)}"


def gate_links(candidate: str, compared_with: str | None = None) -> dict[str, dg.MetadataValue[str]]:
    """Markdown would hide behind a button in the UI, so these are plain URLs."""
    links = {name: decision_form(candidate, name, compared_with) for name in ("approve", "reject")}
    return {name: dg.MetadataValue.url(url) for name, url in {"review": review_page(candidate), **links}.items()}
