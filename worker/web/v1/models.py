"""The shapes of the answers, for the OpenAPI document. `worker/documents.py` makes them.

They are typed dictionaries, so that a member which is left out stays out.
"""

from typing import Annotated, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from dispatch.model.deliveries import Kind, State
from dispatch.model.holder_actions import Action
from dispatch.model.holders import Coverage, HolderState
from dispatch.model.outcomes import Result
from dispatch.model.series import SeriesState

Instant = Annotated[str, Field(json_schema_extra={"format": "date-time"})]


class Warned(TypedDict):
    warnings: Annotated[list[str], Field(description="What the commands would print beside their answer.")]


class Revealed(TypedDict, total=False):
    strand: str | None
    strand_title: str | None
    target_ref: str | None
    mentions: list[str]
    text: str | None


class Delivery(TypedDict):
    id: str
    kind: Kind
    holder: str
    state: State
    reason: str | None
    due_at: Instant
    finished_at: Instant | None
    attempt_count: int
    event_id: str | None
    message_id: str | None


class ChangedDelivery(Delivery, Warned):
    pass


class ListedDelivery(Delivery, Revealed):
    pass


class DeliveryPage(TypedDict):
    items: list[ListedDelivery]
    next_cursor: str | None


class Attempt(TypedDict):
    number: int
    started_at: Instant
    finished_at: Instant | None
    result: Result | None
    reason: str | None


class SupersededEvent(TypedDict):
    event_id: str
    last_attempt: int
    closed_at: Instant
    reason: str


class Wait(TypedDict):
    reason: str
    first_at: Instant
    last_at: Instant
    times: int


class NoticeSubject(TypedDict):
    type: str
    id: Annotated[str | None, Field(description="Of the delivery or series that it is about.")]
    reason: str


class ShownDelivery(Delivery, Revealed):
    attempts: list[Attempt]
    waits: list[Wait]
    paused: Literal["fleet", "station", "holder"] | None
    behind: Annotated[str | None, Field(description="The id of an overdue delivery that has to leave first.")]
    next_try_at: Instant | None
    notice: NotRequired[NoticeSubject]
    superseded: NotRequired[list[SupersededEvent]]
    pins: NotRequired[list[Delivery]]


class Me(TypedDict):
    token: Annotated[str, Field(description="The token's id.")]
    role: Literal["holder", "operator"]
    holder: str | None
    read_only: bool
    expires_at: Instant | None
    now: Instant


class PausedStation(TypedDict):
    station_url: str
    since: Instant


class Pauses(TypedDict):
    fleet_since: Instant | None
    stations: list[PausedStation]


class PauseAnswer(TypedDict):
    paused: Pauses


class Resumption(PauseAnswer):
    was_paused: bool
    overdue: int
    expiring: Annotated[int, Field(description="Of the overdue, those past their time limit.")]
    oldest_due_at: Instant | None


class Station(TypedDict):
    url: str
    up: bool
    down_since: Instant | None
    reason: str | None
    paused_since: Instant | None
    holders: dict[HolderState, int]
    overdue: int
    oldest_due_at: Instant | None
    limit_per_minute: int | None
    limit_is_learnt: bool


class Status(PauseAnswer):
    now: Instant
    last_tick_at: Instant | None
    claims: int
    backlog: dict[Kind, dict[State, int]]
    oldest_due_at: Instant | None
    next_due_at: Instant | None
    last_24h: dict[State, int]
    holders: dict[HolderState, int]
    coverage: dict[str, int]
    oldest_sync_at: Instant | None
    soonest_grant_expiry: Instant | None
    held_stations: int
    held_by_pauses: int
    stations: list[Station]


class Holder(TypedDict):
    name: str
    state: HolderState
    reason: str | None
    station_url: str
    gate_url: str
    principal_id: str
    grant_expires_at: Instant
    channel: str | None
    action: Annotated[Action | None, Field(description="What must be done before its messages flow again.")]
    coverage: Coverage | None
    coverage_reason: str | None
    last_attempt_at: Instant | None
    last_success_at: Instant | None
    unreadable: int


class ChangedHolder(Holder, Warned):
    pass


class HolderList(TypedDict):
    items: list[Holder]


class AuditEntry(TypedDict):
    at: Instant
    actor: str
    holder: str | None
    command: str
    id: str | None
    confirmed: bool
    detail: NotRequired[str]


class Audit(TypedDict):
    items: list[AuditEntry]


class AgendaItem(Revealed):
    due_at: Instant
    kind: Kind
    id: Annotated[str | None, Field(description="Null until its series has written it.")]
    series: str | None
    state: State | None
    reason: str | None


class Agenda(Warned):
    since: Instant
    until: Instant
    items: list[AgendaItem]


class Strand(TypedDict):
    id: str
    title: str | None
    name: str
    realm_id: str
    realm_title: str | None
    circle_id: str | None
    sendable: bool
    reason: str | None
    advice: str | None
    encrypted: bool | None
    direct: bool | None
    peer: Annotated[
        str | None, Field(description="The principal id of a direct conversation's other person.")
    ]
    peer_name: str | None


class StrandList(TypedDict):
    items: list[Strand]


class Snoozed(Warned):
    holder: str
    target_ref: str
    until: Instant


class Channel(TypedDict):
    holder: str
    channel: Literal["webhook", "push", "apprise"] | None
    reveal: bool
    secret: Annotated[str | None, Field(description="Only in the answer that made it.")]


class ChannelTest(TypedDict):
    holder: str
    result: Result
    reason: str | None


class Occurrence(TypedDict):
    id: str | None
    due_at: Instant
    state: State | None


DaySpan = TypedDict("DaySpan", {"from": str, "through": str})


class DaysOff(TypedDict):
    holidays: str | None
    skipped: list[DaySpan]
    unskipped: list[DaySpan]


class Series(TypedDict):
    id: str
    kind: Kind
    holder: str
    state: SeriesState
    reason: str | None
    repeat: str
    tz: str
    until: Instant | None
    next: Occurrence | None
    days_off: NotRequired[DaysOff]


class ListedSeries(Series, Revealed):
    pass


class SeriesList(TypedDict):
    items: list[ListedSeries]


class ShownSeries(ListedSeries):
    upcoming: list[Occurrence]


class ChangedSeries(Series, Warned):
    pass


class SkippedSeries(ChangedSeries):
    skipped: Occurrence | None
    all_skipped: list[Occurrence]


class UnskippedSeries(ChangedSeries):
    unskipped: list[Occurrence]


class BulkFailure(TypedDict):
    id: str
    error: str
    code: str


class BulkResult(Warned):
    items: list[Delivery]
    failed: list[BulkFailure]


class StationList(TypedDict):
    items: list[Station]


class Peak(TypedDict):
    station_url: str
    at: Instant
    due: int
    late_by_seconds: int
    limit_per_minute: int
    limit_is_learnt: bool
    needed_per_minute: int


class Forecast(TypedDict):
    items: list[Peak]
    until: Instant
    stations_without_limit: list[str]
