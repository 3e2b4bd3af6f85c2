"""The shapes of the answers, for the OpenAPI document. `worker/documents.py` makes them.

They are typed dictionaries, so that a member which is left out stays out.
"""

from typing import Annotated, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from dispatch.model.deliveries import Kind, State
from dispatch.model.outcomes import Result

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


class ShownDelivery(Delivery, Revealed):
    attempts: list[Attempt]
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
