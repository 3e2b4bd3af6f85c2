"""Whether a holder's message can go to a Strand, and if not, why and what to do."""

from dataclasses import replace
from functools import partial

from dispatch.account.encryption import Prerequisites
from dispatch.commands.call import Call
from dispatch.commands.pace import Ask, at_once
from dispatch.errors import BadInput
from dispatch.model.deliveries import ScopeCheck
from dispatch.model.encryption import ENCRYPTION_REFUSALS, encryption_refusal, is_to_be_encrypted
from dispatch.model.groups import Standing
from dispatch.model.outcomes import Setback
from dispatch.protocol.snapshots import PLAINTEXT_NOT_ALLOWED, StrandState
from dispatch.station.errors import unsendable
from dispatch.station.strands import StrandView

_A_STRAND = "At least one Strand"


class Sendability:
    """For one command, during which the Station is asked each thing once."""

    def __init__(self, call: Call, ask: Ask = at_once) -> None:
        self._call = call
        self._ask = ask
        self.prerequisites = Prerequisites(call.writer.session)

    def encrypts(self, strand: StrandState) -> bool:
        return is_to_be_encrypted(self._call.holder, strand)

    def known_refusal(self, strand: StrandState, at: int) -> str | None:
        return encryption_refusal(strand) if self.encrypts(strand) else strand.refusal(True, at)

    async def refusal(self, strand: StrandState) -> str | None:
        """What the Station cannot tell just now is no refusal, since a worker looks again before the plan is due."""
        if (refusal := self.known_refusal(strand, self._call.clock.now())) or not self.encrypts(strand):
            return refusal
        stored = await self._call.services.group_keys((self._call.holder.id, strand.scope))
        obstacle = await self._ask(partial(self.prerequisites.check, strand, stored))
        return obstacle.reason if obstacle and obstacle.reason in ENCRYPTION_REFUSALS else None

    async def require(self, scope: ScopeCheck | Setback) -> ScopeCheck:
        if isinstance(scope, Setback):
            raise unsendable(scope.reason)
        if refusal := await self.refusal(scope.strand):
            raise unsendable(refusal)
        return scope

    async def wait(self, strand: StrandState, subject: str = "That Strand") -> BadInput | None:
        """What a message would have to wait for, if it takes a person to end that."""
        if not self.encrypts(strand):
            return None
        group = (await self._call.services.group_keys((self._call.holder.id, strand.scope))).membership
        if group.standing in (Standing.JOINED, Standing.BEHIND):
            return None
        cause, remedy = group.advice
        return BadInput(
            f"{subject} {cause}, so messages wait ({group.wait_reason})", remedy, code=group.wait_reason
        )

    async def judge(self, view: StrandView) -> StrandView:
        """Returns a listed Strand with what stands in the way of this holder's messages."""
        refusal = await self.refusal(view.state) if view.state else view.refusal
        if refusal:
            return replace(view, refusal=refusal, advice=unsendable(refusal, _A_STRAND))
        wait = await self.wait(view.state, _A_STRAND) if view.state else None
        return replace(view, refusal=wait.code if wait else None, advice=wait)

    async def warn_of_waits(self, strand: StrandState, send_at: int) -> None:
        if wait := await self.wait(strand):
            self._call.warn(wait.message)
        elif not self.encrypts(strand) and strand.plaintext_until <= send_at:
            self._call.warn(
                f"The Realm will have stopped taking plaintext by then ({PLAINTEXT_NOT_ALLOWED}); "
                "the message will wait unless an administrator of the Realm extends its setting."
            )
