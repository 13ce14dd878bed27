"""Every page, with refusals as pages too."""

from litestar import Router

from serving.pages import feedback, front_door, lists, profile, sign_in, static_files, subscriptions
from serving.pages.responses import as_page


def pages_router() -> Router:
    modules = (front_door, sign_in, lists, profile, feedback, subscriptions, static_files)
    return Router(
        "/",
        route_handlers=[handler for module in modules for handler in module.HANDLERS],
        exception_handlers={Exception: as_page},
        include_in_schema=False,
    )
