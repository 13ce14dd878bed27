"""Every page, with refusals as pages too."""

from litestar import Router

from serving.pages import feedback, follows, interests, lists, picker, signing_in, static_files, streams, subscriptions
from serving.pages.responses import as_page


def pages_router() -> Router:
    modules = (signing_in, picker, lists, interests, follows, feedback, subscriptions, streams, static_files)
    return Router(
        "/",
        route_handlers=[handler for module in modules for handler in module.HANDLERS],
        exception_handlers={Exception: as_page},
        include_in_schema=False,
    )
