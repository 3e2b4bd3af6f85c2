"""An account's recovery policy, which names the key that backups are sealed to."""

import secrets
from dataclasses import dataclass, field
from enum import StrEnum

from uuid6 import uuid7

from sandbox.wire import hpke, keys
from sandbox.wire.encoding import Json, sha256


class PolicyState(StrEnum):
    OWN = "own"
    NONE = "none"
    SUBSTITUTED = "substituted"  # it names a key that is not the holder's
    EXPIRED = "expired"


@dataclass
class Recovery:
    # No real Station has this. The sandbox does, so that it can open every backup that it takes.
    private_key: bytes = field(default_factory=lambda: secrets.token_bytes(32))
    policy_id: str = field(default_factory=lambda: f"ak:policy:{uuid7()}")
    version: int = 1
    state: PolicyState = PolicyState.OWN

    @property
    def public_key(self) -> bytes:
        return hpke.public_key(self.private_key)

    @property
    def named_key(self) -> str:
        is_own = self.state is not PolicyState.SUBSTITUTED
        return keys.multibase(
            keys.X25519 + hpke.public_key(self.private_key if is_own else sha256(self.private_key))
        )

    @property
    def key_ref(self) -> str:
        key = self.named_key
        return f"did:key:{key}#{key}"

    def is_cited_by(self, backup: Json) -> bool:
        """Whether the backup names the policy that is in force."""
        current = {"policy_id": self.policy_id, "policy_version": self.version}
        return (
            self.state not in (PolicyState.NONE, PolicyState.EXPIRED)
            and backup["recovery_policy_ref"] == current
        )
