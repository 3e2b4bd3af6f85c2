"""The routes that retry, cancel or abandon many deliveries."""

from typing import Annotated

from fastapi import Depends
from pydantic import Field

from dispatch.errors import BadInput, argument
from dispatch.model.bulk import BulkAction, BulkFailure, BulkResult, Selection
from dispatch.model.tokens import Role
from dispatch.protocol.canonical import JsonObject
from worker.documents import bulk_document
from worker.http_wording import HTTP
from worker.web.access import Access, OperatorVisit, Visit
from worker.web.limits import LONGEST_PAGE
from worker.web.v1 import models
from worker.web.v1.common import Body, Words, v1_router, with_warnings
from worker.web.v1.deliveries import Which

router = v1_router("Fleet")


class Bulk(Body):
    action: BulkAction = Field(strict=False)
    ids: list[Words] | None = Field(None, min_length=1, max_length=LONGEST_PAGE, description="Whole ids.")
    all: Which | None = Field(None, description="In place of `ids`: all that match. `{}` matches everything.")

    async def choose(self, visit: Visit) -> tuple[Selection, list[BulkFailure]]:
        """Also returns the ids that were not found."""
        commands, found, missing = visit.commands, [], []
        if (self.ids is None) == (self.all is None):
            raise BadInput(
                f"A bulk action takes either {argument('ids')} or {argument('all')}", "give one of them"
            )
        if self.all is not None:
            return await commands.preview_bulk(self.action, await self.all.as_filter(visit)), []
        for delivery_id in dict.fromkeys(self.ids or ()):
            try:
                found.append(await commands.lookup(delivery_id))
            except BadInput as error:
                missing.append(BulkFailure(delivery_id, error))
        return await commands.select_bulk(self.action, found), missing


@router.post("/v1/bulk/preview", response_model=models.BulkResult)
async def preview_bulk(
    visit: Annotated[Visit, Depends(Access(Role.OPERATOR, writes=False))], body: Bulk
) -> JsonObject:
    """Lists what the same body would choose, and changes nothing."""
    selection, missing = await body.choose(visit)
    return with_warnings(visit, bulk_document(BulkResult([*selection.deliveries], missing), HTTP))


@router.post("/v1/bulk", response_model=models.BulkResult)
async def apply_bulk(visit: OperatorVisit, body: Bulk) -> JsonObject:
    """Answers 200 even if some have `failed`. One that was cut short can be repeated."""
    selection, missing = await body.choose(visit)
    result = await visit.commands.apply_bulk(selection)
    return with_warnings(visit, bulk_document(BulkResult(result.done, missing + result.failed), HTTP))
