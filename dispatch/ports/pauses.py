"""Pausing the fleet or one Station. Wherever a Station's id is None, the fleet is meant."""

from typing import Protocol

from dispatch.model.pauses import Resumption
from dispatch.model.policy import Policy


class PauseStore(Protocol):
    def pause_sending(self, station_id: int | None) -> int:
        """Refuse claims, freezes and retries of messages and pins. Returns when the pause began."""

    def may_be_submitting(self, station_id: int | None, span: int) -> bool:
        """Whether a worker may still act on a claim or an attempt that was valid within the last `span`."""

    def resume_sending(self, station_id: int | None, policy: Policy, dry_run: bool) -> Resumption: ...
