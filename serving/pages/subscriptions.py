"""Stopping and restarting digests. The token is the only credential, since a mail program posts with no cookie."""

from http import HTTPStatus

from litestar import Router, get, post
from litestar.params import FromPath

from serving.context import AnyRequest, worker_of
from serving.pages.responses import HtmlResponse, page
from serving.pages.sessions import claim_of
from suggestry.core.addresses import parse_address
from suggestry.delivery.mail import ledger
from suggestry.delivery.portal.tokens import BadTokenError, Subscription
from suggestry.site.settings.mail import MailSettings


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


def _refusal(request: AnyRequest, error: BadTokenError) -> HtmlResponse:
    """The page for a link that does not work, which says how else to stop the mail."""
    sender = worker_of(request).home.section("mail", MailSettings).sender
    address = parse_address(sender).addr_spec if sender else None
    return page("refused_subscription", HTTPStatus.FORBIDDEN, detail=str(error), sender=address)


HANDLERS = [
    Router("/", route_handlers=[subscription, unsubscribe, resubscribe], exception_handlers={BadTokenError: _refusal})
]
