"""Which courier carries each duty's deliveries."""

from collections.abc import Callable

from dispatch.claims import Claim, Duty
from dispatch.courier import Courier
from dispatch.pins.courier import PinCourier
from dispatch.sending import MessageCourier
from dispatch.services import Services
from dispatch.station.session import Session
from dispatch.wake.courier import WakeCourier


def courier_for(services: Services, claim: Claim, session: Session, count_due: Callable[[], int]) -> Courier:
    if claim.duty is Duty.SEND:
        return MessageCourier(services, claim, session, count_due)
    if claim.duty is Duty.PIN:
        return PinCourier(services, claim, session)
    return WakeCourier(services, claim, session)
