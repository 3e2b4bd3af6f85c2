"""Time limits: those that are fixed, and those that the operator sets."""

from dataclasses import dataclass

from dispatch.errors import BadInput
from dispatch.model.addresses import Networks, is_private_in_transit, request_url
from dispatch.model.channels import Channel
from dispatch.when.durations import DAY, HOUR, MINUTE, SECOND

# Deliveries are claimed two ticks ahead, so that one lost tick makes nothing late.
LOOK_AHEAD = 2 * SECOND
# The longest that may pass between the start of the confirming read and the freeze.
CONFIRM_LIFETIME = 2 * SECOND
# The longest that may pass between asking to put an attempt on record and its submit. A pause relies on it.
ATTEMPT_LIFETIME = 10 * SECOND
# A holder with this many messages due confirms them with one list.
FEWEST_FOR_A_LIST = 4
# The oldest that "this scope is not encrypted" may be when plaintext is submitted.
SCOPE_LIFETIME = MINUTE
# The same, where the Station's allowance has no room for asking again.
SCOPE_LIFETIME_WHEN_SHORT = 10 * MINUTE
# No wait that another party names is obeyed for longer.
LONGEST_NAMED_WAIT = HOUR
# How long a command blocks a freeze. It outlasts a write and its read-back, and runs out only if the
# command is killed or loses the database.
COMMAND_HOLD = 45 * SECOND
# How long before our due time another device, going by its own clock, may have sent a plan.
SIBLING_CLOCK_LEAD = 5 * SECOND


@dataclass(frozen=True, slots=True)
class Policy:
    """The operator's limits. Every duration is in milliseconds."""

    lease: int = 15 * SECOND
    sync_interval: int = 30 * SECOND
    max_late: int = 24 * HOUR
    retry_for: int = 72 * HOUR
    retry_base: int = SECOND
    request_timeout: int = 10 * SECOND
    keep_bodies: int = 7 * DAY
    keep_attempts: int = 30 * DAY
    allow_http: bool = False
    # Where an address may lead that the operator did not choose, besides the public internet.
    allow_private: Networks = ()
    relay_only: bool = False
    # For holders who have no channel of their own.
    default_channel: Channel | None = None

    @property
    def longest_sync_pause(self) -> int:
        """A holder that goes longer without a complete sync has a gap in its history."""
        return max(2 * MINUTE, 3 * self.sync_interval)

    def check_address(self, url: str, what: str) -> None:
        try:
            target = request_url(url)
        except ValueError as error:
            raise BadInput(f"{what} is not valid ({error})", "correct it") from None
        if not (self.allow_http or is_private_in_transit(target)):
            raise BadInput(f"{what} is plain HTTP", "use https:// or set SENDLATER_ALLOW_HTTP=true")


def turn_length(policy: Policy) -> int:
    """How long an occurrence is given to go out. Waiting also keeps the writes out of a burst's way."""
    return 10 * min(SECOND, policy.retry_base)
