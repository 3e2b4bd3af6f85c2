"""The steps of the pipeline that differ from one kind of delivery to another."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Protocol

from dispatch.model.deliveries import Delivery, Finish, Frozen, State, Verdict
from dispatch.model.outcomes import Outcome, Setback
from dispatch.protocol.canonical import JsonObject

PLAN_DAMAGED = Finish(State.FAILED, "invariant_violation")


@dataclass(frozen=True, slots=True)
class Confirmed:
    # When the confirming read began.
    at: int
    draft: JsonObject = field(repr=False)
    # For an encrypted scope: what the draft goes through before it is signed.
    encrypt: Callable[[JsonObject], JsonObject] | None = field(default=None, repr=False)


class Courier(Protocol):
    async def requests_for(self, delivery: Delivery) -> int:
        """How many requests to the Station one pass is expected to make, the submit included."""

    def slot(self) -> AbstractAsyncContextManager[object]:
        """Bounds how many deliveries are between their confirm and their answer at once."""

    async def warm_up(self, delivery: Delivery) -> None:
        """Use the wait before the due time for whatever need not be fresh."""

    async def confirm(self, delivery: Delivery) -> Confirmed | Verdict | Setback:
        """Check that the delivery's plan is intact, is still the current one, and can go now.

        For a delivery that is superseded, it drafts the successor from the plan as it was first confirmed.
        """

    def author(self, confirmed: Confirmed) -> Frozen: ...

    def is_intact(self, frozen: Frozen) -> bool: ...

    async def clear_for_retry(self, delivery: Delivery, frozen: Frozen) -> Verdict | Setback | None:
        """What stands in the way of sending the frozen bytes again, if anything."""

    async def submit(self, delivery: Delivery, frozen: Frozen) -> Outcome: ...

    async def weigh_refusal(self, delivery: Delivery, frozen: Frozen, refusal: Setback) -> Verdict | Setback:
        """What follows from a submit that was rejected. Returning the refusal makes it final."""

    async def resolve_unknown(self, delivery: Delivery, finish: Finish) -> Finish:
        """The final state of a delivery that is given up on, although an attempt may have landed."""

    def close(self) -> None: ...
