"""The JSON that commands print. Members may be added, but never renamed or removed."""

from collections.abc import Sequence

from dispatch.deliveries import AttemptView, DeliveryView
from dispatch.holders import Checkpoint, HolderView
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.timestamps import format_timestamp
from dispatch.station.strands import StrandView


def timestamp(instant: int | None) -> str | None:
    return None if instant is None else format_timestamp(instant)


def delivery_document(delivery: DeliveryView, attempts: Sequence[AttemptView] | None = None) -> JsonObject:
    document: JsonObject = {
        "id": delivery.id,
        "kind": delivery.kind,
        "holder": delivery.holder,
        "state": delivery.state,
        "reason": delivery.reason,
        "due_at": timestamp(delivery.due_at),
        "finished_at": timestamp(delivery.finished_at),
        "attempt_count": delivery.attempt_count,
        "event_id": delivery.event_id,
        "message_id": delivery.message_id,
    }
    if attempts is not None:
        document["attempts"] = [
            {
                "number": attempt.number,
                "started_at": timestamp(attempt.started_at),
                "finished_at": timestamp(attempt.finished_at),
                "result": attempt.result,
                "reason": attempt.reason,
            }
            for attempt in attempts
        ]
    return document


def checkpoint_document(checkpoint: Checkpoint) -> JsonObject:
    return {
        "coverage": checkpoint.coverage,
        "coverage_reason": checkpoint.reason,
        "last_attempt_at": timestamp(checkpoint.last_attempt_at),
        "last_success_at": timestamp(checkpoint.last_success_at),
        "unreadable": checkpoint.unreadable_count,
    }


def holder_document(holder: HolderView) -> JsonObject:
    return {
        "name": holder.name,
        "state": holder.state,
        "reason": holder.reason,
        "station_url": holder.station_url,
        "principal_id": holder.principal_id,
        "grant_expires_at": timestamp(holder.grant_expires_at),
        "channel": holder.channel,
        **checkpoint_document(holder.checkpoint),
    }


def strand_document(strand: StrandView) -> JsonObject:
    return {
        "id": strand.id,
        "title": strand.title,
        "realm_id": strand.realm_id,
        "circle_id": strand.circle_id,
        "sendable": strand.refusal is None,
        "reason": strand.refusal,
    }
