"""Which courier carries each duty's deliveries."""

from collections.abc import Callable

from dispatch.model.claims import Claim, Duty
from dispatch.pipeline.courier import Courier
from dispatch.pipeline.message import MessageCourier
from dispatch.pipeline.pin import PinCourier
from dispatch.pipeline.wake import WakeCourier
from dispatch.runtime.services import Services
from dispatch.station.session import Session


def courier_for(services: Services, claim: Claim, session: Session, count_due: Callable[[], int]) -> Courier:
    if claim.duty is Duty.SEND:
        return MessageCourier(services, claim, session, count_due)
    if claim.duty is Duty.PIN:
        return PinCourier(services, claim, session)
    if claim.duty is Duty.WAKE:
        return WakeCourier(services, claim, session)
    raise ValueError(f"the {claim.duty} duty has no courier")
