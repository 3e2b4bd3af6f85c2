"""The part of an edit that needs the Station: the Strand that a message moves to, and who can be mentioned there."""

from dataclasses import replace

from dispatch.commands.call import Call
from dispatch.commands.edits import Edit, Rewrite
from dispatch.commands.mentions import find_mentioned, members_of
from dispatch.commands.names import Names
from dispatch.commands.schedule import Planner
from dispatch.errors import BadInput, argument
from dispatch.model.deliveries import Delivery, Kind, ScopeCheck
from dispatch.model.people import mentions_of
from dispatch.protocol.plans import Plan


async def work_out(call: Call, delivery: Delivery, edit: Edit) -> tuple[Rewrite, ScopeCheck | None]:
    """Returns the edit without names, and the scope of the Strand that it moves the message to."""
    if edit.strand is None and not edit.mentions:
        return Rewrite(edit.text, edit.at), None
    if delivery.kind is not Kind.SEND:
        option = argument("mention" if edit.strand is None else "strand")
        raise BadInput(
            f"{delivery.id} is a {delivery.kind}, which is not sent to a Strand", f"leave out {option}"
        )
    if not isinstance(plan := delivery.plan, Plan):
        raise BadInput(f"The text of {delivery.id} has been erased", "schedule it anew")
    return await work_out_for_plan(call, plan, edit)


async def work_out_for_plan(call: Call, plan: Plan, edit: Edit) -> tuple[Rewrite, ScopeCheck | None]:
    rewrite = Rewrite(edit.text, edit.at)
    strand_id, realm_id = await Names(call).strand(plan.strand_id if edit.strand is None else edit.strand)
    send_at = plan.send_at if edit.at is None else edit.at
    check = await Planner(call).find_sendable_scope(strand_id, realm_id, send_at, "nothing was changed")
    if edit.mentions:
        rewrite = replace(rewrite, people=await find_mentioned(call, check.strand.scope, edit.mentions))
    if edit.strand is None:
        return rewrite, None
    if strand_id != plan.strand_id and mentions_of(plan.payload.get("content")):
        rewrite = replace(rewrite, members=await members_of(call, check.strand.scope))
    return replace(rewrite, strand_id=strand_id), check
