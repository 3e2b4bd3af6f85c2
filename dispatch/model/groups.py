"""Where a holder's device stands in the MLS group of an encrypted scope, and what it takes to get in."""

from dataclasses import dataclass, field
from enum import StrEnum

from dispatch.errors import command
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.content import EpochRoot
from dispatch.protocol.events import Scope
from dispatch.when.durations import DAY, HOUR

# The reasons with which a delivery waits for a group.
GROUP_NOT_JOINED = "group_not_joined"
GROUP_BEHIND = "group_behind"
GROUP_REMOVED = "group_removed"
GROUP_BROKEN = "group_broken"
EPOCH_UPDATE_REQUIRED = "epoch_update_required"
STANDING_WAITS = (GROUP_NOT_JOINED, GROUP_BEHIND, GROUP_REMOVED, GROUP_BROKEN)
GROUP_WAITS = (*STANDING_WAITS, EPOCH_UPDATE_REQUIRED)

# A group that nobody sends to is still followed, since a Commit that its Station has let go cannot be skipped.
LONGEST_UNSCANNED = 12 * HOUR
MOST_GROUPS = 2000
MOST_UNOPENED_WELCOMES = 64
# A Welcome that comes while no worker runs is lost for good, so a package should not outlast an outage by much.
PACKAGE_LIFETIME = 26 * HOUR
# A Welcome that the Station's evidence does not bear out yet is tried for this long.
WELCOME_LIFETIME = 3 * DAY
# An unopened Welcome stays in the Station's queue too, until its claim is long gone and that copy is of no use.
LEFT_IN_QUEUE_FOR = HOUR
# A Welcome is remembered for this long, and an unused KeyPackage's keys for this long after its expiry.
KEEP_INVITATIONS = WELCOME_LIFETIME + DAY
# A group that the device is out of, or that is broken, is forgotten after this long.
KEEP_LOST_GROUPS = 30 * DAY


class Standing(StrEnum):
    # No Welcome has come.
    ABSENT = "absent"
    # A Welcome has come, and waits for evidence from the Station.
    JOINING = "joining"
    JOINED = "joined"
    # The group has Commits that are not applied yet.
    BEHIND = "behind"
    REMOVED = "removed"
    BROKEN = "broken"


class Trouble(StrEnum):
    """Why a group is behind, broken or left. A request that failed gives a reason of its own instead."""

    BINDING_MISMATCH = "governance_binding_mismatch"
    CLAIM_GONE = "claim_gone"
    CLAIM_INVALID = "claim_invalid"
    COMMIT_INVALID = "commit_invalid"
    COMMIT_MISSING = "commit_missing"
    CONSENT_WITHDRAWN = "consent_withdrawn"
    KEY_PACKAGE_LOST = "key_package_lost"
    LEAF_REMOVED = "leaf_removed"
    REALM_NOT_VISIBLE = "realm_not_visible"
    ROSTER_INVALID = "roster_invalid"
    STATE_DAMAGED = "state_damaged"
    WELCOME_INVALID = "welcome_invalid"


_WAITS = {
    Standing.ABSENT: GROUP_NOT_JOINED,
    Standing.JOINING: GROUP_NOT_JOINED,
    Standing.BEHIND: GROUP_BEHIND,
    Standing.REMOVED: GROUP_REMOVED,
    Standing.BROKEN: GROUP_BROKEN,
}
_OPEN_THE_APP = (
    "have the holder open their own app, which adds it to direct conversations and to Realms where they own "
    "the Realm or were granted ak.mls.commit"
)
# An app adds no device whose leaf is in the group already, and that leaf is of no use without its keys.
PAIR_AGAIN = (
    f"have the holder revoke sendlater's device and pair a new one with {command('enrol', 'encrypted')}"
)
_ADVICE = {
    Standing.ABSENT: ("is encrypted, and sendlater has not been added to its group yet", _OPEN_THE_APP),
    Standing.JOINING: ("is encrypted, and sendlater is still joining its group", "wait a moment"),
    Standing.BEHIND: ("is encrypted, and sendlater is catching up with its group", "wait a moment"),
    Standing.REMOVED: ("is encrypted, and sendlater is no longer in its group", _OPEN_THE_APP),
    Standing.BROKEN: ("is encrypted, and sendlater cannot follow its group", PAIR_AGAIN),
}
_REMEDIES: dict[str | None, str] = {
    Trouble.CONSENT_WITHDRAWN: PAIR_AGAIN,
    Trouble.REALM_NOT_VISIBLE: "have the holder join the Realm again",
    Trouble.COMMIT_MISSING: f"ask the Station's operator to show the Realm's Commits, or else {PAIR_AGAIN}",
    Trouble.ROSTER_INVALID: f"ask the Station's operator to mend the group's roster, or else {PAIR_AGAIN}",
}


@dataclass(frozen=True, slots=True)
class Epoch:
    """All that sending needs of a group. It is derived once, when the epoch is installed."""

    root: EpochRoot
    # The Event that authorised our device, as the group's roster records it.
    authorization_event_ref: str
    # The stream position of the Commit that began the epoch.
    position: int

    @property
    def number(self) -> int:
        return self.root.context.epoch

    @property
    def state_ref(self) -> str:
        return self.root.context.group_state_ref


@dataclass(frozen=True, slots=True)
class Membership:
    scope: Scope
    standing: Standing = Standing.ABSENT
    reason: str | None = None
    # The last epoch that was installed, for as long as the group's state is kept.
    epoch: Epoch | None = None
    # The scope's stream holds no Commit up to this position that is still to be applied.
    read_to: int = 0
    # When it came to this standing.
    since: int = 0
    # When its stream is next scanned.
    due_at: int | None = None
    # A message that is due waits for it.
    is_urgent: bool = False
    failures: int = 0
    # Rises with each change, and is zero while nothing is stored.
    version: int = 0

    @property
    def current(self) -> Epoch | None:
        return self.epoch if self.standing is Standing.JOINED else None

    @property
    def was_joined(self) -> bool:
        """Only a Welcome that has passed every check gives a place in the stream, which outlasts a removal."""
        return self.read_to > 0

    @property
    def wait_reason(self) -> str | None:
        return _WAITS.get(self.standing)

    @property
    def advice(self) -> tuple[str, str]:
        """For a group that is not joined: what follows "That Strand", and the remedy."""
        cause, remedy = _ADVICE[self.standing]
        return f"{cause} ({self.reason})" if self.reason else cause, _REMEDIES.get(self.reason, remedy)


class PackageState(StrEnum):
    # Its keys are stored, and the Station has not confirmed the upload.
    NEW = "new"
    PUBLISHED = "published"
    # It is to be revoked at the Station.
    UNWANTED = "unwanted"
    # It cannot be claimed any more, but a Welcome for it may still come.
    RETIRED = "retired"


@dataclass(frozen=True, slots=True)
class StoredPackage:
    # RFC 9420's KeyPackageRef in hex, by which a Welcome names it.
    ref: str
    state: PackageState
    created_at: int
    expires_at: int
    # As it is uploaded.
    entry: JsonObject = field(repr=False)
    # Its private keys, which are erased when the holder withdraws their consent.
    secret: bytes | None = field(repr=False)


@dataclass(frozen=True, slots=True)
class Welcome:
    """A Welcome from the device's queue, which is stored before anything is done with it."""

    id: str
    scope: Scope
    # As it came. It is erased once the Welcome has been opened or refused for good.
    delivery: JsonObject | None = field(repr=False)
    received_at: int = 0
    due_at: int | None = 0
    failures: int = 0
    # The Station's record of the claim. It is fetched first and kept, since it is shown only for minutes.
    claim: JsonObject | None = field(default=None, repr=False)
    # The signed request that is owed once the group is stored.
    consume: JsonObject | None = field(default=None, repr=False)
