"""The routes that read outcome events, and that manage the subscriptions to which they are pushed."""

from typing import Annotated, Literal

from fastapi import Path, Query
from pydantic import Field
from typing_extensions import TypedDict

from dispatch.commands.events import DEFAULT_OVERLAP, LONGEST_POLL, MOST_EVENTS_PER_PAGE
from dispatch.model.channels import new_webhook_secret
from dispatch.model.subscriptions import SubscriptionState
from dispatch.protocol.canonical import JsonObject
from dispatch.when.durations import SECOND, parse_duration
from worker.documents import subscription_document
from worker.web.access import AnyVisit
from worker.web.problems import MEDIA_TYPE
from worker.web.v1.common import Body, Input, Words, v1_router
from worker.web.v1.models import Delivery, Instant

router = v1_router("Events")

SubscriptionId = Annotated[str, Path(description="The whole id.")]
OneHolder = Annotated[Words | None, Field(description="For an operator: only this holder, and else all.")]
Secret = Annotated[Words | None, Field(description="`whsec_` and base64. One is made if it is left out.")]


class OutcomeEvent(TypedDict):
    id: str
    type: Literal[
        "delivery.sent", "delivery.failed", "delivery.unknown", "delivery.cancelled", "delivery.expired"
    ]
    timestamp: Instant
    data: Delivery


class EventPage(TypedDict):
    items: list[OutcomeEvent]
    next_cursor: Annotated[str, Field(description="Give it as `after`, also if this page is empty.")]


class Subscription(TypedDict):
    id: str
    holder: Annotated[str | None, Field(description="Null if it covers all holders.")]
    url: Annotated[str | None, Field(description="Without its password and query.")]
    state: SubscriptionState
    reason: str | None
    created_at: Instant
    last_success_at: Instant | None
    behind_since: Instant | None
    missed: int
    old_secret_until: Instant | None
    secret: Annotated[str | None, Field(description="Null unless this request has made one.")]


class Subscriptions(TypedDict):
    items: list[Subscription]


class Whose(Input):
    holder: OneHolder = None


class Reading(Whose):
    after: Words | None = Field(
        None, description="A `next_cursor`, or `now`. Else from the oldest that is kept."
    )
    wait: float = Field(
        0, ge=0, le=LONGEST_POLL // SECOND, description="Seconds to wait if there is no event."
    )
    limit: int = Field(100, ge=1, le=MOST_EVENTS_PER_PAGE)


class NewSubscription(Body):
    url: Words = Field(examples=["https://app.example/hooks/sendlater"])
    holder: OneHolder = None
    secret: Secret = None


class Rotation(Body):
    secret: Secret = None
    overlap: Words | None = Field(None, description="How long the old secret signs too. Else `24h`.")


_NO_SUCH_CURSOR = {
    "description": "Events after the cursor are deleted (`cursor_expired`), or it is not from here (`cursor_unknown`).",
    "content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
}


@router.get("/v1/events", response_model=EventPage, responses={409: _NO_SUCH_CURSOR})
async def read_events(visit: AnyVisit, asked: Annotated[Reading, Query()]) -> JsonObject:
    """How deliveries ended, oldest first. A holder gets their own, and an operator everybody's."""
    page = await visit.commands.events(asked.holder, asked.after, round(asked.wait * SECOND), asked.limit)
    return {"items": [event.as_json() for event in page.events], "next_cursor": str(page.next_cursor)}


@router.get("/v1/subscriptions", response_model=Subscriptions)
async def list_subscriptions(visit: AnyVisit, asked: Annotated[Whose, Query()]) -> JsonObject:
    return {
        "items": [subscription_document(each) for each in await visit.commands.subscriptions(asked.holder)]
    }


@router.post("/v1/subscriptions", response_model=Subscription, status_code=201)
async def add_subscription(visit: AnyVisit, body: NewSubscription) -> JsonObject:
    """Has each event from now on posted as a Standard Webhook. The address must be public."""
    secret, made = _given_or_made(body.secret)
    return subscription_document(await visit.commands.add_subscription(body.holder, body.url, secret), made)


@router.post("/v1/subscriptions/{subscription_id}/rotate", response_model=Subscription)
async def rotate_subscription(visit: AnyVisit, subscription_id: SubscriptionId, body: Rotation) -> JsonObject:
    """Changes the signing secret."""
    secret, made = _given_or_made(body.secret)
    overlap = DEFAULT_OVERLAP if body.overlap is None else parse_duration(body.overlap)
    rotated = await visit.commands.rotate_subscription(subscription_id, None, secret, overlap)
    return subscription_document(rotated, made)


@router.post("/v1/subscriptions/{subscription_id}/resume", response_model=Subscription)
async def resume_subscription(visit: AnyVisit, subscription_id: SubscriptionId) -> JsonObject:
    """Enables it or ends its wait. It then gets every event that it has not taken."""
    return subscription_document(await visit.commands.resume_subscription(subscription_id, None))


@router.delete("/v1/subscriptions/{subscription_id}", response_model=Subscription)
async def remove_subscription(visit: AnyVisit, subscription_id: SubscriptionId) -> JsonObject:
    return subscription_document(await visit.commands.remove_subscription(subscription_id, None))


def _given_or_made(given: str | None) -> tuple[str, str | None]:
    """The secret to use, and the one to show."""
    return (made := new_webhook_secret(), made) if given is None else (given, None)
