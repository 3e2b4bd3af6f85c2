"""The routes about the fleet and its holders."""

from dispatch.protocol.canonical import JsonObject
from worker.documents import pauses_document, timestamp
from worker.web.access import AnyVisit, OperatorVisit
from worker.web.v1.common import v1_router
from worker.web.v1.models import Me, Pauses

router = v1_router("Fleet")


@router.get("/v1/me", response_model=Me)
async def show_token(visit: AnyVisit) -> JsonObject:
    """Whose token this is, and the time by the fleet's clock."""
    token = visit.token
    return {
        "token": token.id,
        "role": token.role.value,
        "holder": token.holder,
        "read_only": token.read_only,
        "expires_at": timestamp(token.expires_at),
        "now": timestamp(await visit.commands.now()),
    }


@router.get("/v1/pauses", response_model=Pauses)
async def list_pauses(visit: OperatorVisit) -> JsonObject:
    return pauses_document(await visit.commands.pauses())
