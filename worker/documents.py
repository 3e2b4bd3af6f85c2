"""The JSON that commands print. Members may be added, but never renamed or removed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from dispatch.errors import COMMAND_LINE, Wording, word
from dispatch.model.deliveries import AttemptView, AuditView, DeliveryView, Kind, State, SupersededView
from dispatch.model.pins import PinPlan
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.timestamps import format_timestamp
from dispatch.when.reading import local

# The command line imports this module before it has parsed anything, and these would make that slow.
if TYPE_CHECKING:
    from dispatch.commands.agenda import Agenda
    from dispatch.commands.drafts import DraftView
    from dispatch.commands.reveal import Revealed
    from dispatch.commands.series_api import Affected
    from dispatch.model.bulk import BulkResult
    from dispatch.model.channels import Channel
    from dispatch.model.forecast import Forecast
    from dispatch.model.history import History
    from dispatch.model.holders import Checkpoint, Holder, HolderView
    from dispatch.model.pauses import Pauses, Resumption
    from dispatch.model.series import Occurrence, Series
    from dispatch.model.stations import StationView
    from dispatch.model.subscriptions import Subscription
    from dispatch.model.tokens import Token
    from dispatch.ports.views import Activity, Vitals
    from dispatch.protocol.drafts import Draft, Place
    from dispatch.protocol.saved import SavedItem
    from dispatch.station.pins import PinListing
    from dispatch.station.strands import StrandView
    from dispatch.when.timetable import Timetable


def timestamp(instant: int | None) -> str | None:
    return None if instant is None else format_timestamp(instant)


def delivery_document(delivery: DeliveryView, attempts: Sequence[AttemptView] | None = None) -> JsonObject:
    document = delivery.as_json()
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


def superseded_document(event: SupersededView) -> JsonObject:
    return {
        "event_id": event.event_id,
        "last_attempt": event.last_attempt,
        "closed_at": timestamp(event.closed_at),
        "reason": event.reason,
    }


def pin_document(plan: PinPlan) -> JsonObject:
    return {"action": plan.action, "home": plan.home, "target_ref": plan.target_ref, "send_id": plan.send_id}


def roster_document(listing: PinListing) -> JsonObject:
    roster = listing.roster
    return {
        "items": [
            {
                "target_ref": pin.target_ref,
                "rank": pin.rank,
                "has_note": pin.note is not None,
                "event_id": pin.event_id,
            }
            for pin in roster.pins
        ],
        "conflicts": [
            {
                "target_ref": target_ref,
                "heads": [
                    {
                        "action": head.action,
                        "rank": head.rank,
                        "event_id": head.event_id,
                        "realm_id": head.stream.realm_id,
                        "circle_id": head.stream.circle_id,
                    }
                    for head in heads
                ],
            }
            for target_ref, heads in roster.conflicts.items()
        ],
        "refused": [{"event_id": event_id, "reason": reason} for event_id, reason in roster.refused.items()],
        "complete": listing.is_complete,
    }


def draft_document(owner: Holder, view: DraftView) -> JsonObject:
    return {
        **place_document(owner, (view.draft or view.copies[0].draft).place),
        "draft": view.draft and _version_document(view.draft),
        "copies": [{"copy": copy.number, **_version_document(copy.draft)} for copy in view.copies],
    }


def place_document(owner: Holder, place: Place) -> JsonObject:
    return {"holder": owner.name, "target_ref": place.target_ref, "kind": place.kind, "slot": place.slot}


def _version_document(draft: Draft) -> JsonObject:
    return {
        "text": draft.text,
        "content": draft.content,
        "device_id": draft.origin_device_id,
        "updated_at": timestamp(draft.updated_hlc.written_at),
        "expires_at": timestamp(draft.expires_at),
    }


def saved_document(holder: str, item: SavedItem) -> JsonObject:
    return {
        "holder": holder,
        "collection": item.title,
        "target_ref": item.target_ref,
        "note": item.note,
        "updated_at": timestamp(item.updated_hlc.written_at),
    }


def channel_document(holder: str, channel: Channel | None, new_secret: str | None) -> JsonObject:
    reveal = channel is not None and channel.reveal
    return {"holder": holder, "channel": channel and channel.type, "reveal": reveal, "secret": new_secret}


def subscription_document(subscription: Subscription, new_secret: str | None = None) -> JsonObject:
    view, receiver = subscription.view, subscription.receiver
    return {
        "id": view.id,
        "holder": view.holder,
        "url": receiver and receiver.shown_url,
        "state": view.state,
        "reason": view.reason,
        "created_at": timestamp(view.created_at),
        "last_success_at": timestamp(view.last_success_at),
        "behind_since": timestamp(view.behind_since),
        "missed": view.missed,
        "old_secret_until": timestamp(
            receiver.old_secret_until if receiver and receiver.old_secret else None
        ),
        "secret": new_secret,
    }


def checkpoint_document(checkpoint: Checkpoint) -> JsonObject:
    return {
        "coverage": checkpoint.coverage,
        "coverage_reason": checkpoint.reason,
        "last_attempt_at": timestamp(checkpoint.last_attempt_at),
        "last_success_at": timestamp(checkpoint.last_success_at),
        "unreadable": checkpoint.unreadable_count,
    }


def holder_document(holder: HolderView) -> JsonObject:
    from dispatch.model.holder_actions import needed_action

    return {
        "name": holder.name,
        "state": holder.state,
        "reason": holder.reason,
        "station_url": holder.station_url,
        "gate_url": holder.gate_url,
        "principal_id": holder.principal_id,
        "grant_expires_at": timestamp(holder.grant_expires_at),
        "channel": holder.channel,
        "action": needed_action(holder),
        **checkpoint_document(holder.checkpoint),
    }


def strand_document(strand: StrandView) -> JsonObject:
    return {
        "id": strand.named.id,
        "title": strand.named.title,
        "name": strand.named.name,
        "realm_id": strand.named.realm_id,
        "realm_title": strand.named.realm_title,
        "circle_id": strand.circle_id,
        "sendable": strand.refusal is None,
        "reason": strand.refusal,
        "advice": strand.advice and str(strand.advice),
        "encrypted": strand.state and strand.state.encrypted,
        "direct": strand.state and strand.state.direct,
        "peer": strand.peer and strand.peer.principal_id,
        "peer_name": strand.peer and strand.peer.display_name,
    }


def revealed_document(revealed: Revealed) -> JsonObject:
    content = revealed.content
    return {
        "strand": content.strand,
        "strand_title": revealed.strand_title,
        "target_ref": content.target_ref,
        "mentions": content.mentions,
        "text": content.text,
    }


def agenda_document(agenda: Agenda) -> JsonObject:
    items = [
        {
            "due_at": format_timestamp(planned.due_at),
            "kind": planned.kind,
            "id": planned.id,
            "series": series_id,
            "state": planned.state,
            "reason": planned.reason,
            **revealed_document(revealed),
        }
        for planned, series_id, revealed in agenda.items
    ]
    return {"since": timestamp(agenda.since), "until": timestamp(agenda.until), "items": items}


def token_document(token: Token, now: int) -> JsonObject:
    return {
        "id": token.id,
        "role": token.role,
        "holder": token.holder,
        "read_only": token.read_only,
        "label": token.label,
        "state": token.state(now),
        "created_at": timestamp(token.created_at),
        "expires_at": timestamp(token.expires_at),
        "revoked_at": timestamp(token.revoked_at),
    }


def audit_document(row: AuditView) -> JsonObject:
    return {
        "at": timestamp(row.at),
        "actor": row.actor,
        "holder": row.holder,
        "command": row.command,
        "id": row.delivery_id,
        "confirmed": row.confirmed,
    } | ({"detail": row.detail} if row.detail else {})


def history_document(history: History) -> JsonObject:
    document: JsonObject = {
        "waits": [
            {
                "reason": wait.reason,
                "first_at": timestamp(wait.first_at),
                "last_at": timestamp(wait.last_at),
                "times": wait.times,
            }
            for wait in history.waits
        ],
        "paused": history.paused,
        "behind": history.behind,
        "next_try_at": timestamp(history.next_try_at),
    }
    if notice := history.notice:
        document["notice"] = {"type": notice.type, "id": notice.delivery_id, "reason": notice.reason}
    return document


def bulk_document(result: BulkResult, wording: Wording = COMMAND_LINE) -> JsonObject:
    failed = [
        {"id": each.id, "error": word(each.error.message, wording), "code": each.error.code}
        for each in result.failed
    ]
    return {"items": [delivery_document(each) for each in result.done], "failed": failed}


def pauses_document(pauses: Pauses) -> JsonObject:
    stations = [{"station_url": url, "since": timestamp(at)} for url, at in pauses.stations.items()]
    return {"fleet_since": timestamp(pauses.fleet_since), "stations": stations}


def resumption_document(resumed: Resumption) -> JsonObject:
    return {
        "was_paused": resumed.was_paused,
        "overdue": resumed.overdue,
        "expiring": resumed.expiring,
        "oldest_due_at": timestamp(resumed.oldest_due_at),
        "paused": pauses_document(resumed.still_paused),
    }


def status_document(vitals: Vitals, activity: Activity) -> JsonObject:
    from dispatch.model.holders import Coverage, HolderState

    return {
        "now": timestamp(vitals.now),
        "last_tick_at": timestamp(vitals.last_tick_at),
        "claims": activity.claims,
        "backlog": {
            kind: {state: vitals.backlog.get((kind, state), 0) for state in State if not state.is_final}
            for kind in Kind
        },
        "oldest_due_at": timestamp(
            due if (due := vitals.first_due_at) is not None and due <= vitals.now else None
        ),
        "next_due_at": timestamp(activity.next_due_at),
        "last_24h": {state: activity.outcomes.get(state, 0) for state in State},
        "holders": {state: vitals.holders.get(state, 0) for state in HolderState},
        "coverage": {
            coverage or "none": activity.coverage.get(coverage, 0) for coverage in (*Coverage, None)
        },
        "oldest_sync_at": timestamp(vitals.oldest_sync_at),
        "soonest_grant_expiry": timestamp(vitals.first_grant_expiry),
        "held_stations": activity.held_stations,
        "paused": pauses_document(vitals.pauses),
        "held_by_pauses": vitals.held_by_pauses,
    }


def station_document(station: StationView) -> JsonObject:
    return {
        "url": station.url,
        "up": station.is_up,
        "down_since": timestamp(station.down_since),
        "reason": station.down_reason,
        "paused_since": timestamp(station.paused_since),
        "holders": {"active": station.active_holders, "paused": station.paused_holders},
        "overdue": station.overdue,
        "oldest_due_at": timestamp(station.oldest_due_at),
        "limit_per_minute": station.limit and station.limit.per_minute,
        "limit_is_learnt": station.is_learnt,
    }


def forecast_document(forecast: Forecast) -> JsonObject:
    return {
        "items": [
            {
                "station_url": peak.station_url,
                "at": timestamp(peak.at),
                "due": peak.due,
                "late_by_seconds": round(peak.late_by / 1000),
                "limit_per_minute": peak.limit.per_minute,
                "limit_is_learnt": peak.is_learnt,
                "needed_per_minute": peak.needed_limit.per_minute,
            }
            for peak in forecast.peaks
        ],
        "until": timestamp(forecast.until),
        "stations_without_limit": list(forecast.unlimited),
    }


def series_document(series: Series, now: int) -> JsonObject:
    timetable, firing = series.timetable, series.next_firing(now)
    return {
        "id": series.id,
        "kind": series.kind,
        "holder": series.holder,
        "state": series.state,
        "reason": series.reason,
        "repeat": timetable.rule.text,
        "tz": timetable.zone.key,
        "until": timestamp(timetable.ends_at),
        "next": firing and occurrence_document(firing),
    } | ({"days_off": _days_off_document(timetable, now)} if timetable.days_off else {})


def _days_off_document(timetable: Timetable, now: int) -> JsonObject:
    days_off = timetable.days_off.since(local(now, timetable.zone).date())
    skipped, unskipped = (
        [{"from": first.isoformat(), "through": last.isoformat()} for first, last in spans]
        for spans in (days_off.skipped, days_off.unskipped)
    )
    return {"holidays": days_off.holidays, "skipped": skipped, "unskipped": unskipped}


def skipped_document(affected: Affected, now: int) -> JsonObject:
    skipped = [
        occurrence_document(occurrence) | {"due_at": timestamp(due_at), "state": State.CANCELLED}
        for due_at, occurrence in affected.occurrences
    ]
    return series_document(affected.series, now) | {
        "skipped": next(iter(skipped), None),
        "all_skipped": skipped,
    }


def unskipped_document(affected: Affected, now: int) -> JsonObject:
    unskipped = [occurrence_document(occurrence) for _, occurrence in affected.occurrences]
    return series_document(affected.series, now) | {"unskipped": unskipped}


def occurrence_document(occurrence: Occurrence) -> JsonObject:
    return {
        "id": occurrence.delivery and occurrence.delivery.id,
        "due_at": timestamp(occurrence.due_at),
        "state": occurrence.state,
    }
