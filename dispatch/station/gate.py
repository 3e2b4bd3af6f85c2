"""A Station names its login gate, so that address is judged before it is recorded or called."""

from yarl import URL

from dispatch.errors import BadInput
from dispatch.model.addresses import ADDRESS_NOT_ALLOWED, ALLOW_IT
from dispatch.model.stations import StationIdentity
from dispatch.station.link import StationLink


async def check_gate(link: StationLink, identity: StationIdentity) -> None:
    """This only tells a person early. Each connection to the gate is judged again."""
    if await link.refuses(gate := URL(identity.gate_url)):
        raise BadInput(
            f"The Station at {identity.url} names a login gate at a private address, {gate.origin()}",
            ALLOW_IT,
            code=ADDRESS_NOT_ALLOWED,
        )
