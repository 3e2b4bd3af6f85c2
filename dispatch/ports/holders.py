"""Holders, their credentials and their Stations."""

from typing import Protocol

from dispatch.model.bundle import Bundle, Grant
from dispatch.model.channels import Channel
from dispatch.model.claims import Claim
from dispatch.model.holders import Holder
from dispatch.model.stations import StationIdentity


class HolderStore(Protocol):
    def holder(self, holder_id: int) -> Holder | None: ...

    def station_id(self, url: str) -> int | None: ...

    def recorded_identity(self, url: str) -> StationIdentity | None: ...

    def save_holder(self, bundle: Bundle, station: StationIdentity, control_realm_id: str) -> Holder:
        """Add the holder and record its Station, or replace a known holder's credentials and resume it."""

    def pause(self, holder_id: int, reason: str, version: int | None = None) -> bool:
        """With a `version`, pause only if the credentials that were refused are still the stored ones."""

    def resume(self, holder_id: int) -> None: ...

    def set_channel(self, holder_id: int, channel: Channel | None) -> None: ...

    def remove_holder(self, holder_id: int) -> dict[str, int]:
        """Purge all that is stored about the holder. Returns how many rows each table lost."""

    def begin_refresh(self, claim: Claim, request: bytes) -> bool:
        """Durably store the request, unless the claim's grant has been replaced."""

    def finish_refresh(self, claim: Claim, successor: Grant) -> bool:
        """Durably replace the claim's grant, unless something else already has."""
