"""The backups of epochs' roots, and the one read that sending to a group needs."""

from collections.abc import Sequence
from typing import Protocol

from dispatch.model.claims import Claim
from dispatch.model.encryption import GroupKeys, RootBackup
from dispatch.protocol.events import Scope


class BackupStore(Protocol):
    def group_keys(self, wanted: Sequence[tuple[int, Scope]]) -> list[GroupKeys]:
        """Reads a batch across holders, by each holder's id and scope, and takes no lock."""

    def latest_backup(self, holder_id: int) -> RootBackup | None:
        """Returns the one that was made last, for whichever scope."""

    def save_backup(
        self, claim: Claim, scope: Scope, backup: RootBackup, replaced: RootBackup | None
    ) -> RootBackup | None:
        """Durably store it, unless the scope's backup is no longer `replaced`. Returns what is stored now.

        That is None if the claim is lost, or the holder is out of the group.
        """
