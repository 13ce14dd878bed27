"""Every page of the console, behind its guard. Handlers give their whole paths, which begin with `/console`."""

from litestar import Router

from serving.console import experiments, overview, readers, rules, streams, why
from serving.console.access import guard
from serving.console.drafts import keep_draft
from serving.console.rendering import as_console_page


def console_router() -> Router:
    modules = (overview, experiments, rules, streams, why, readers)
    return Router(
        "/",
        route_handlers=[handler for module in modules for handler in module.HANDLERS],
        guards=[keep_draft, guard],
        exception_handlers={Exception: as_console_page},
        include_in_schema=False,
    )
