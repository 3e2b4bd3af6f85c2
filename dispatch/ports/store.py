"""What dispatch needs from storage and from metrics.

A store method is one transaction and blocks. One that takes a claim changes nothing once the claim's
lease has run out. One that takes a sequence answers with a sequence in the same order. Any of them
may raise `StoreUnavailable`.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from dispatch.model.allowance import Outlook, Report
from dispatch.model.bundle import Bundle, Grant
from dispatch.model.claims import Claim, Duty, Release
from dispatch.model.deliveries import AttemptEnd, Delivery, Frozen, Kind, ScopeCheck, State, Verdict
from dispatch.model.entries import Sighting
from dispatch.model.holders import Checkpoint, Coverage, FeedPosition, Holder
from dispatch.model.mirror import KnownEntry
from dispatch.model.notices import Notice
from dispatch.model.outcomes import Result
from dispatch.model.series import Advance, Occurrence, Series
from dispatch.model.stations import RateLimit, StationIdentity
from dispatch.ports.pins import PinStore


@dataclass(frozen=True, slots=True)
class Tick:
    now: int
    due_duties: frozenset[Duty]
    # Deliveries that reached a final state outside the pipeline, handed to exactly one caller to count.
    finished: Sequence[tuple[Kind, State]]


@dataclass(frozen=True, slots=True)
class Load:
    claim: Claim
    limit: int
    ahead: int
    busy_lanes: Collection[str] = ()


@dataclass(frozen=True, slots=True)
class Loaded:
    holder: Holder
    station_held_until: int
    deliveries: Sequence[Delivery]
    # The earliest time of whatever was added or moved since this claim last loaded, in busy lanes too.
    earliest_news: int | None


@dataclass(frozen=True, slots=True)
class Freeze:
    claim: Claim
    delivery: Delivery
    frozen: Frozen
    # When the read began that confirmed `delivery.revision`.
    confirmed_at: int


@dataclass(frozen=True, slots=True)
class Settlement:
    claim: Claim
    delivery: Delivery
    # None closes the attempt and decides nothing.
    verdict: Verdict | None
    attempt: AttemptEnd | None
    # For the deliveries behind this one that have no limit of their own: they wait no longer than this.
    max_late: int
    # Stored only if the verdict is.
    notice: Notice | None = None


@dataclass(frozen=True, slots=True)
class Settled:
    verdict_applied: bool
    attempt_recorded: bool


@dataclass(frozen=True, slots=True)
class Rescope:
    delivery: Delivery
    # None keeps what was known.
    check: ScopeCheck | None
    reason: str | None
    next_at: int | None
    notice: Notice | None = None


@dataclass(frozen=True, slots=True)
class Retirement:
    delivery: Delivery
    next_at: int | None
    # A read-back found the message of an `unknown` delivery.
    landed: bool = False
    # We deleted the plan of a sent message, which the mirror needs only to note.
    deleted: bool = False


@dataclass(frozen=True, slots=True)
class OwnPlan:
    """What the command that wrote a plan knows beyond the plan itself."""

    scope: ScopeCheck | None = None
    max_late: int | None = None


@dataclass(frozen=True, slots=True)
class SyncReport:
    # The mirror holds every write made before this.
    as_of: int
    entry_count: int | None = None
    # Why the read broke off. The coverage is then partial, and it is no success.
    trouble: str | None = None
    by_feed: bool = False
    # A longer stretch since the last complete sync is recorded as a gap.
    longest_pause: int | None = None


@dataclass(frozen=True, slots=True)
class Claimed:
    claims: list[Claim]
    # There was room for another due holder, but it was locked just then.
    passed_over: bool


@dataclass(frozen=True, slots=True)
class Crowd:
    """The messages that are due at one Station within some stretch of time."""

    messages: int
    lanes: int


@dataclass(frozen=True, slots=True)
class Pruned:
    bodies: int
    attempts: int
    has_more: bool
    draft_copies: int = 0


@dataclass(frozen=True, slots=True)
class LongestWaits:
    """How far ahead a right clock can have put things off."""

    wait: int
    lease: int
    longest_lease: int
    # A command's hold on a delivery.
    hold: int


@dataclass(frozen=True, slots=True)
class SkewedStation:
    id: int
    url: str
    # How far its clock is ahead of the database's.
    skew: int


class ClockStore(Protocol):
    def last_tick_lead(self) -> int:
        """How far in the future the last tick lies, if the clock has been set back since. Otherwise zero."""

    def skewed_stations(self) -> list[SkewedStation]: ...

    def record_clock_skews(self, skews: Mapping[int, int]) -> None:
        """By Station. While a Station's is not zero, nothing of its holders is pruned."""

    def end_station_holds(self, waits: LongestWaits) -> None: ...

    def holders_waiting_too_long(self, waits: LongestWaits, agreeing: Collection[int]) -> list[int]:
        """`agreeing` are the Stations that are known to agree with the database's clock."""

    def end_long_waits(
        self, holder_ids: Sequence[int], waits: LongestWaits, agreeing: Collection[int]
    ) -> bool:
        """Make due what these holders wait too long for. False if it passed over one that was locked."""


class ClaimStore(Protocol):
    def now(self) -> int: ...

    def tick(self, ahead: Mapping[Duty, int]) -> Tick: ...

    def claim(
        self, duty: Duty, limit: int, ahead: int, lease: int, skip_stations: Collection[int] = ()
    ) -> Claimed:
        """Lease the holders whose duty is due within `ahead`, longest due first, and count takeovers."""

    def claim_one(self, holder_id: int, duty: Duty, lease: int) -> Claim | None:
        """Lease one holder's duty, due or not. None if someone else has it."""

    def renew(self, claims: Sequence[Claim], lease: int) -> list[bool]: ...

    def release(self, releases: Sequence[Release]) -> list[int | None]:
        """Answers when each duty is next due."""


class AllowanceStore(Protocol):
    def serve_allowance(self, station_id: int, report: Report) -> Outlook:
        """Take the report to the Station's ledger, one at a time across the fleet."""

    def learnt_limit(self, station_id: int) -> RateLimit | None: ...

    def crowd(self, station_id: int, since: int, until: int) -> Crowd: ...


class PipelineStore(Protocol):
    def load(self, loads: Sequence[Load]) -> list[Loaded | None]:
        """Each holder's deliveries that wake within `ahead`. None if the claim is lost."""

    def mark_alone(self, claim: Claim, delivery: Delivery) -> bool: ...

    def freeze(self, freezes: Sequence[Freeze]) -> list[bool]:
        """Durably store the bytes and open the first attempt.

        Refused unless the delivery is due, still at the confirmed revision, freshly confirmed, not
        held by a command, first in its lane, and its holder is not paused.
        """

    def open_attempts(self, retries: Sequence[tuple[Claim, Delivery]]) -> list[bool]:
        """Durably put a retry on record. Refused unless it is first in its lane, and its holder active."""

    def settle(self, settlements: Sequence[Settlement]) -> list[Settled]:
        """An attempt's result is written once, even under a lost claim. The verdict needs a live one."""


class MirrorStore(Protocol):
    def known_entries(self, holder_id: int) -> dict[str, KnownEntry]:
        """The entries that are not known to be deleted."""

    def mirror(
        self,
        holder_id: int,
        sightings: Sequence[Sighting],
        claim: Claim | None = None,
        own: OwnPlan | None = None,
    ) -> bool:
        """Apply `dispatch.model.mirror` to each sighting. False if the claim is lost."""

    def checkpoint(self, holder_id: int, report: SyncReport, claim: Claim | None = None) -> Checkpoint: ...

    def follow(self, claim: Claim, sightings: Sequence[Sighting], position: FeedPosition) -> bool:
        """Mirror a frame of the feed together with its cursor. A first frame puts every entry in doubt."""

    def doubted_keys(self, holder_id: int) -> list[str]:
        """The entries that have not been seen since the feed's baseline began."""

    def leave_feed(self, claim: Claim, forget_cursor: bool) -> None:
        """Note that no feed follows the holder for now, so that listing takes over."""

    def snoozed_until(self, holder_id: int, target_ref: str) -> int | None:
        """The end of the target's snooze, if one is live now."""

    def why_obsolete(self, firing: Delivery) -> str | None:
        """The reason, if the mirror shows its reminder deleted or set to another time."""


class UpkeepStore(Protocol):
    def due_for_scope_check(self, claim: Claim, limit: int) -> list[Delivery]: ...

    def record_scopes(self, claim: Claim, rescopes: Sequence[Rescope]) -> None: ...

    def latest_scope(self, holder_id: int, strand_id: str) -> ScopeCheck | None:
        """Of the answers that the Strand's deliveries carry, the one that is furthest along its streams."""

    def overrule_scopes(
        self, holder_id: int, strand_id: str, news: ScopeCheck, learnt_at: int, claim: Claim | None
    ) -> None:
        """Outdate the answers about that Realm which `news` overrules. The Strand's own become `news`."""

    def due_for_retirement(self, limits: Sequence[tuple[Claim, int]]) -> list[list[Delivery]]: ...

    def record_retirements(self, retirements: Sequence[tuple[Claim, Retirement]]) -> list[Settled]: ...

    def prune(self, keep_bodies: int, keep_attempts: int, limit: int) -> Pruned:
        """One bounded batch, over all holders, of deliveries that finished at least that long ago."""


class CommandStore(Protocol):
    def hold(self, holder_id: int, pk: int, duration: int) -> tuple[Delivery, int | None]:
        """Block the freeze. Answers the delivery as it now is, and the hold's token if it got one."""

    def delivery(self, holder_id: int, pk: int) -> Delivery: ...

    def retry(self, holder_id: int, pk: int) -> Delivery:
        """Reopen it if it is failed, expired or unknown and still has its bytes. Both time limits restart."""

    def end_wait(self, holder_id: int, pk: int) -> None:
        """Have whatever is due in its lane tried at once, whatever its backoff or the retry budget says."""

    def end_station_hold(self, station_id: int) -> None:
        """Stop obeying the wait that the Station's last 429 named."""

    def abandon(self, holder_id: int, pk: int) -> Delivery:
        """End it if it is frozen: as unknown if an attempt may have landed, else as cancelled."""

    def release_hold(self, holder_id: int, pk: int, token: int) -> None: ...

    def finish_unsent(self, holder_id: int, pk: int, state: State, event_id: str | None = None) -> Delivery:
        """End it as cancelled or sent, and queue its plan's deletion, unless it may have left meanwhile."""

    def scheduled_alongside(self, holder_id: int, subject: str, due_at: int) -> list[Delivery]: ...


class HolderStore(Protocol):
    def holder(self, holder_id: int) -> Holder | None: ...

    def station_id(self, url: str) -> int | None: ...

    def pinned_identity(self, url: str) -> StationIdentity | None: ...

    def save_holder(self, bundle: Bundle, station: StationIdentity, control_realm_id: str) -> Holder:
        """Add the holder and pin the Station, or replace a known holder's credentials and resume it."""

    def pause(self, holder_id: int, reason: str, version: int | None = None) -> bool:
        """With a `version`, only if the credentials that were refused are still the stored ones."""

    def begin_refresh(self, claim: Claim, request: bytes) -> bool:
        """Durably store the request, unless the claim's grant has been replaced."""

    def finish_refresh(self, claim: Claim, successor: Grant) -> bool:
        """Durably replace the claim's grant, unless something else already has."""


class SeriesStore(Protocol):
    def add_series(self, series: Series, first_id: str, wake_at: int) -> None:
        """Its first occurrence is the delivery `first_id`, due at `series.reached`."""

    def due_series(self, claim: Claim, limit: int) -> list[Series]: ...

    def series_wake_at(self, holder_id: int) -> int | None: ...

    def reserve_occurrence(self, claim: Claim, series: Series, occurrence: Occurrence) -> bool:
        """Durably note that it is about to be written. False if it was skipped, or the series has ended."""

    def advance_series(self, claim: Claim, series: Series, step: Advance) -> None:
        """Changes nothing if the series has ended. Ending it erases its template."""

    def skip_occurrence(self, series: Series, occurrence: Occurrence) -> Occurrence:
        """Cancel it unless it has a delivery already. It is answered without one if a write may be under way."""

    def stop_series(self, series: Series) -> list[Occurrence]:
        """End it, treat each occurrence that is not over as `skip_occurrence` does, and answer those."""


class Store(
    ClaimStore,
    ClockStore,
    AllowanceStore,
    PipelineStore,
    MirrorStore,
    UpkeepStore,
    CommandStore,
    HolderStore,
    SeriesStore,
    PinStore,
    Protocol,
):
    pass


class Metrics(Protocol):
    def attempt(self, kind: Kind, result: Result, seconds: float | None) -> None: ...

    def lateness(self, kind: Kind, seconds: float) -> None: ...

    def finished(self, kind: Kind, state: State) -> None: ...

    def station_request(self, operation: str, code: str) -> None: ...

    def sync(self, coverage: Coverage) -> None: ...

    def lease_expired(self) -> None: ...
