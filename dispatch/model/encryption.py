"""When a message is encrypted, what rules that out, and what sending to a group rests on."""

from dataclasses import dataclass, field

from dispatch.model.groups import EPOCH_UPDATE_REQUIRED, GROUP_BEHIND, GROUP_WAITS, Membership
from dispatch.model.holders import Holder
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.messages import has_plaintext
from dispatch.protocol.root_backups import NO_RECOVERY_POLICY, RECOVERY_KEY_MISMATCH, Recipient, Tail
from dispatch.protocol.snapshots import StrandState

CONVERSATION_NOT_OPEN = "conversation_not_open"
ENCRYPTED_CIRCLE = "encrypted_circle"
PAYLOAD_NOT_ENCRYPTABLE = "payload_not_encryptable"
UNSUPPORTED_ENCRYPTION = "unsupported_encryption"
# With these a due message fails.
ENCRYPTION_REFUSALS = frozenset(
    {
        CONVERSATION_NOT_OPEN,
        ENCRYPTED_CIRCLE,
        NO_RECOVERY_POLICY,
        PAYLOAD_NOT_ENCRYPTABLE,
        RECOVERY_KEY_MISMATCH,
        UNSUPPORTED_ENCRYPTION,
    }
)

BACKUP_REFUSED = "backup_refused"
# With these it waits.
ENCRYPTION_WAITS = frozenset({*GROUP_WAITS, BACKUP_REFUSED})

# The stream holds something that may be this plan's message, and cannot be read.
MAY_HAVE_BEEN_SENT = "may_have_been_sent"

# Any other member of a payload is ciphertext already, or would travel in clear.
_ENCRYPTABLE = frozenset({"blob_refs", "content", "metadata", "reply_to_id", "strand_id", "track_name"})


@dataclass(frozen=True, slots=True)
class RootBackup:
    """The latest backup that was made for a scope. There is one only for a Realm under our scheme."""

    backup_id: str
    # None once the holder's recovery policy has changed, after which a Station refuses whatever cites it.
    root_ref: str | None
    recipient: Recipient
    # The bytes to upload. They are dropped once the Station has them.
    body: bytes | None = field(repr=False)
    # The binding of a direct conversation, which stays valid for good.
    binding_ref: str | None = None
    # What the holder's next backup can follow without an unlock: this backup, and the one before it.
    tails: tuple[Tail, ...] = ()
    # When sendlater has lately used one of the account's few unlocks.
    unlocked_at: tuple[int, ...] = ()

    def is_for(self, root_ref: str, recovery_key: bytes | None) -> bool:
        return (self.root_ref, self.recipient.public_key) == (root_ref, recovery_key)


@dataclass(frozen=True, slots=True)
class GroupKeys:
    """What is stored for sending to one scope."""

    membership: Membership
    backup: RootBackup | None
    # Since then this database has been in use without a break, so it is no copy from an earlier time.
    unbroken_since: int

    def wait_reason(self, strand: StrandState) -> str | None:
        """The snapshot behind `strand` may be older than the group's state, and then has nothing to add."""
        epoch, row = self.membership.current, strand.group
        if epoch is None:
            return self.membership.wait_reason
        if row is None or row.epoch is None or row.epoch < epoch.number:
            return None
        if row.epoch > epoch.number:
            return GROUP_BEHIND
        return None if row.is_covered else EPOCH_UPDATE_REQUIRED


def is_to_be_encrypted(holder: Holder, strand: StrandState, payload: JsonObject | None = None) -> bool:
    """Without a payload, it answers for a message of text."""
    has_text = payload is None or has_plaintext(payload)
    return holder.recovery_key is not None and has_text and (strand.encrypted or strand.direct)


def encryption_refusal(strand: StrandState, payload: JsonObject | None = None) -> str | None:
    """Why nothing can be encrypted for the Strand, as far as that shows without asking the Station."""
    if strand.closed:
        return strand.closed
    if strand.scope.circle_id is not None:
        return ENCRYPTED_CIRCLE
    if strand.group is not None and strand.group.epoch is None:
        return UNSUPPORTED_ENCRYPTION
    return None if payload is None or payload.keys() <= _ENCRYPTABLE else PAYLOAD_NOT_ENCRYPTABLE
