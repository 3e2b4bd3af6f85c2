from dispatch.claims import Claim
from dispatch.services import Services


async def series_duty(services: Services, claim: Claim) -> int | None:
    return None
