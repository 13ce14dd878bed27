"""Who a browser's reader is: nobody, a visitor whose id the service signed, or a member whom the site vouches for."""

import secrets
from contextlib import suppress
from dataclasses import dataclass

from serving.context import AnyRequest, links_of, worker_of
from suggestry.delivery.portal.tokens import BadTokenError, Member, Signer, Visitor
from suggestry.delivery.worker import Worker
from suggestry.ingest.posts.writing import ErasedError, checked_join


@dataclass(frozen=True)
class BrowserReader:
    id: str
    visitor: Visitor | None = None
    """None for a member."""
    revocations: int = 0
    """How often a member's tokens had been revoked."""


def member_behind(worker: Worker, visitor_id: str) -> str | None:
    """The member to whom a visitor has been joined, if any."""
    reader_id = worker.current().live.sign_ins.reader_of(visitor_id, round(worker.clock() * 1e6))
    return None if reader_id == visitor_id else reader_id


async def identify(request: AnyRequest, visitor_token: str | None, member_token: str | None) -> BrowserReader:
    """The member, with the visitor joined to them; or else the visitor, who is new unless their token holds."""
    worker, signer = worker_of(request), (await links_of(request)).signer
    visitor = None
    with suppress(BadTokenError):
        visitor = signer.read(Visitor, visitor_token or "")
    # What a joined visitor reads is the member's, which must not outlast a sign-out or pass to the next member.
    if visitor and member_behind(worker, visitor.id(signer)):
        visitor = None
    if not member_token:
        visitor = visitor or Visitor(secrets.token_hex(16))
        return BrowserReader(visitor.id(signer), visitor)
    member = await _member(request, signer, member_token)
    if visitor:
        with suppress(ErasedError):
            await worker.post(checked_join(member.user_id, visitor.id(signer), worker.clock()))
    return BrowserReader(member.user_id, revocations=member.revocations)


async def _member(request: AnyRequest, signer: Signer, token: str) -> Member:
    with suppress(BadTokenError):
        member = signer.read(Member, token)
        if await worker_of(request).count_revocations(member.user_id) == member.revocations:
            return member
    raise BadTokenError("The member's token has expired, has been revoked or is not valid.")
