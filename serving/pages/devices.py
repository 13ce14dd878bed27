"""The `device` of a page's traces and events."""

from serving.context import AnyRequest


def device_of(request: AnyRequest) -> str:
    agent = request.headers.get("user-agent", "")
    if "iPad" in agent or ("Android" in agent and "Mobi" not in agent):
        return "tablet"
    return "mobile" if "Mobi" in agent else "desktop"
