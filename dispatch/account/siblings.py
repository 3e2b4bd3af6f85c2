"""Finding the message that a sibling, another of the holder's devices, made of a plan."""

from dispatch.account.doubles import EarlierMessages
from dispatch.model.deliveries import ScopeCheck
from dispatch.model.encryption import is_to_be_encrypted
from dispatch.model.outcomes import Setback
from dispatch.protocol.events import derive_event_id
from dispatch.protocol.plans import Plan
from dispatch.station import events
from dispatch.station.session import Session


async def find_sibling_message(
    session: Session, plan: Plan, scope: ScopeCheck | None
) -> str | Setback | None:
    """The id of the message that another device made of this due plan, if the Station shows one."""
    if scope is None:
        return None
    if is_to_be_encrypted(session.holder, scope.strand, plan.payload):
        return await EarlierMessages(session).find(plan, scope.strand.scope)
    event_id = derive_event_id(plan.as_event(session.holder.account, scope.strand.scope))
    commit = await events.read_back(session, event_id)
    return event_id if isinstance(commit, dict) else commit
