"""Stopping and restarting digests. The token is the only credential, since a mail program posts with no cookie."""

from litestar import get, post
from litestar.params import FromPath

from serving.context import AnyRequest, worker_of
from serving.pages.responses import HtmlResponse, page
from serving.pages.sessions import claim_of
from suggestry.delivery.mail import ledger
from suggestry.delivery.portal.tokens import Subscription


@get("/unsubscribe/{token:str}")
async def subscription(request: AnyRequest, token: FromPath[str]) -> HtmlResponse:
    """The page that asks to confirm. It changes nothing, because mail scanners open every link."""
    user_id = await _subscriber(request, token)
    subscribed = await worker_of(request).read(lambda db: ledger.is_subscribed(db, user_id))
    return page("subscription", token=token, subscribed=subscribed, is_done=False)


@post("/unsubscribe/{token:str}", status_code=200)
async def unsubscribe(request: AnyRequest, token: FromPath[str]) -> HtmlResponse:
    user_id = await _subscriber(request, token)
    await worker_of(request).write(lambda db: ledger.unsubscribe(db, user_id))
    return page("subscription", token=token, subscribed=False, is_done=True)


@post("/resubscribe/{token:str}", status_code=200)
async def resubscribe(request: AnyRequest, token: FromPath[str]) -> HtmlResponse:
    user_id = await _subscriber(request, token)
    await worker_of(request).write(lambda db: ledger.resubscribe(db, user_id))
    return page("subscription", token=token, subscribed=True, is_done=True)


async def _subscriber(request: AnyRequest, token: str) -> str:
    return (await claim_of(request, Subscription, token)).user_id


HANDLERS = [subscription, unsubscribe, resubscribe]
