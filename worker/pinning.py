"""What the pin commands do, apart from parsing arguments and printing."""

import time

from dispatch.commands.pins import PinPlanner
from dispatch.commands.schedule import NewMessage
from dispatch.errors import BadInput, Conflict, SendlaterError, StoreUnavailable
from dispatch.model.deliveries import DeliveryView, State
from dispatch.model.holders import Holder
from dispatch.model.pins import NEIGHBOUR_NOT_PINNED, PinPlan
from dispatch.protocol.ranks import RANK_EXHAUSTED
from dispatch.protocol.roster import NOT_PINNED, RANK_DIFFERS
from dispatch.station.pins import Listing
from dispatch.when.durations import SECOND
from worker.client import Client

_SECONDS_TO_WAIT = 10
_SECONDS_BETWEEN_LOOKS = 0.05
_TICKS_HAVE_STOPPED = 5 * SECOND

_LOOK = "'sendlater pin list' shows what is pinned"
_FAILURES: dict[str | None, tuple[type[SendlaterError], str, str]] = {
    "not_found": (
        SendlaterError,
        "the Station shows no such target in that home's scope",
        "check the id, and pin what belongs to a Circle only inside it",
    ),
    NOT_PINNED: (Conflict, "the target is not pinned there", _LOOK),
    RANK_DIFFERS: (Conflict, "the pin is not as it was expected to be", _LOOK),
    NEIGHBOUR_NOT_PINNED: (Conflict, "its neighbour is not pinned there", _LOOK),
    RANK_EXHAUSTED: (Conflict, "no rank fits at that place", "move one of its neighbours first"),
}


class Pins:
    def __init__(self, client: Client) -> None:
        self._client = client

    def schedule(self, holder: Holder, plan: PinPlan, due_at: int) -> DeliveryView:
        client = self._client
        pin_id = client.audited(
            holder,
            f"pin {plan.action}",
            None,
            lambda services: PinPlanner(services, holder).schedule(plan, due_at),
        )
        if holder.is_paused:
            client.warn(f"{holder.name} is paused, so it waits until the holder is resumed.")
        return client.view(holder.id, pin_id)

    def send(
        self, holder: Holder, message: NewMessage, unpin_at: int | None
    ) -> tuple[DeliveryView, list[DeliveryView]]:
        """Answers the message, and its pin and unpin."""
        if unpin_at is not None and unpin_at <= message.send_at:
            raise BadInput("The message would be unpinned before it is sent; give --unpin-at a later time.")
        client = self._client
        sent = client.send(holder, message)
        try:
            client.audited(
                holder,
                "send --pin",
                None,
                lambda services: PinPlanner(services, holder).attach(
                    sent.id, message.strand_id, message.send_at, unpin_at
                ),
            )
            return sent, self.of_message(sent)
        except StoreUnavailable:
            raise StoreUnavailable(
                f"The message is scheduled as {sent.id}, but the database stopped answering, so it may have "
                "no pin; do not repeat the command, and see 'sendlater show' once the database is back."
            ) from None

    def listing(self, holder: Holder, home: str, realm_id: str | None) -> Listing:
        return self._client.with_services(
            lambda services: PinPlanner(services, holder).listing(home, realm_id)
        )

    def of_message(self, message: DeliveryView) -> list[DeliveryView]:
        client = self._client
        pinned = client.store.pinned_message(message.holder_id, message.id)
        pins = (pinned.pin, pinned.unpin) if pinned else ()
        return [client.view(pin.holder_id, pin.id) for pin in pins if pin]

    def plan(self, pin: DeliveryView) -> PinPlan | None:
        return PinPlan.of(self._client.store.delivery(pin.holder_id, pin.pk))

    def await_outcome(self, pin: DeliveryView) -> DeliveryView:
        """Give a running worker a few seconds, so that a refusal reaches whoever asked."""
        client, deadline = self._client, time.monotonic() + _SECONDS_TO_WAIT
        vitals = client.views.vitals()
        if vitals.now - (vitals.last_tick_at or 0) > _TICKS_HAVE_STOPPED:
            client.warn("No worker is running, so it waits for one; start one with 'sendlater run'.")
            return pin
        while not (pin.state.is_final or pin.reason) and time.monotonic() < deadline:
            time.sleep(_SECONDS_BETWEEN_LOOKS)
            pin = client.view(pin.holder_id, pin.id)
        if not pin.state.is_final:
            why = f" ({pin.reason})" if pin.reason else ""
            client.warn(f"It is not done yet{why}, and is still being tried; see 'sendlater show {pin.id}'.")
        return pin


def failure_of(pin: DeliveryView) -> SendlaterError | None:
    if not pin.state.is_final or pin.state is State.SENT:
        return None
    if pin.reason not in _FAILURES:
        return SendlaterError(
            f"{pin.id} ended as {pin.state} ({pin.reason}); 'sendlater show' has the details."
        )
    error, cause, way_out = _FAILURES[pin.reason]
    return error(f"{pin.id} failed, because {cause} ({pin.reason}); {way_out}.")
