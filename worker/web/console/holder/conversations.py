"""The conversations that a form offers."""

from collections import defaultdict
from typing import NamedTuple

from starlette.responses import Response

from dispatch.commands.names import LIFETIME
from dispatch.errors import SendlaterError
from dispatch.model.directory import NamedStrand, fold
from worker.web.console.page import HolderForm, Page, console_router
from worker.web.console.words import said

router = console_router()


class Conversations(NamedTuple):
    by_realm: dict[str, list[NamedStrand]]
    # The page's script then asks for them again.
    are_old: bool
    failure: str | None

    def __contains__(self, strand_id: object) -> bool:
        return any(strand.id == strand_id for strands in self.by_realm.values() for strand in strands)


@router.get("/conversations")
async def renew(page: HolderForm) -> Response:
    found = await conversations(page, renews=True)
    return page.part("conversations", conversations=found, chosen=page.text("strand"))


async def conversations(page: Page, renews: bool = False) -> Conversations:
    """A listing costs the Station two requests for each Realm, so a form opens on the stored titles if it can."""
    holder, failure = await page.commands.holder(None), None
    directory = await page.commands.directory(holder)
    if renews or not directory.strands:
        try:
            await page.commands.strands(holder, [])
        except SendlaterError as error:
            failure = said(error.message)
        directory, renews = await page.commands.directory(holder), True
    by_realm = defaultdict(list)
    for strand in sorted(directory.strands.values(), key=lambda strand: fold(strand.name)):
        if strand.is_active:
            by_realm["People" if strand.alias else strand.realm_title or "Conversations"].append(strand)
    are_old = any(page.calendar.now - realm.read_at > LIFETIME for realm in directory.realms.values())
    return Conversations(dict(by_realm), are_old and not renews, failure)
