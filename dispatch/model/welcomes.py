"""Telling which of the queue's Welcomes are worth keeping. Their contents are checked when they are opened."""

from collections.abc import Iterable

from dispatch.log import log
from dispatch.model.groups import Welcome
from dispatch.model.holders import Holder
from dispatch.protocol import canonical
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.events import Scope
from dispatch.protocol.ids import check_token_id
from dispatch.protocol.statements import require

# A Welcome holds the group's tree, which takes about 400 bytes for each device.
_LARGEST = 4 * 1024 * 1024
# A real delivery has about 25.
_MOST_VALUES = 200


def welcomes_for(holder: Holder, deliveries: Iterable[object]) -> list[Welcome]:
    """What is left out could never be opened by this device, so the queue may be acknowledged past it."""
    welcomes = []
    for delivery in deliveries:
        try:
            welcomes.append(_welcome(holder, delivery))
        except ProtocolError as error:
            log.warning("welcome_ignored", holder=holder.name, why=str(error))
    return welcomes


def _welcome(holder: Holder, delivery: object) -> Welcome:
    if not (isinstance(delivery, dict) and _has_few_values(delivery)):
        raise ProtocolError("it is not a Welcome's delivery")
    require(len(canonical.encode(delivery)) <= _LARGEST, "it is larger than 4 MiB")
    recipient = (holder.account.as_actor(), {"device_id": holder.device.id, "kind": "device"})
    named = (delivery.get("recipient_actor_id"), delivery.get("recipient_endpoint"))
    require(named == recipient, "it is for another device")
    scope = Scope(check_token_id(delivery.get("realm_id"), "realm"))
    require(delivery.get("effective_scope") == scope.as_json(), "it is not to the group of a Realm")
    check_token_id(delivery.get("commit_event_ref"), "event")
    ids = (delivery.get("welcome_id"), delivery.get("keypackage_claim_ref"))
    require(all(isinstance(each, str) for each in ids), "it names no Welcome or no claim")
    return Welcome(delivery["welcome_id"], scope, delivery)


def _has_few_values(document: object) -> bool:
    values = [document]
    for value in values:
        members = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        if len(values) + len(members) > _MOST_VALUES:
            return False
        values += members
    return True
