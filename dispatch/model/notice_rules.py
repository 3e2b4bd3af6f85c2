"""Which waits and endings of a delivery its holder is told about."""

from dispatch.model.deliveries import Delivery, Finish, Kind, State, Verdict, Wait
from dispatch.model.notices import Notice, NoticeType

_OF_ENDING = {
    (Kind.SEND, State.EXPIRED): NoticeType.SEND_EXPIRED,
    (Kind.SEND, State.FAILED): NoticeType.SEND_FAILED,
    (Kind.SEND, State.UNKNOWN): NoticeType.SEND_UNKNOWN,
    (Kind.PIN, State.EXPIRED): NoticeType.PIN_EXPIRED,
    (Kind.PIN, State.FAILED): NoticeType.PIN_FAILED,
    (Kind.PIN, State.UNKNOWN): NoticeType.PIN_UNKNOWN,
}
# A due message waits with these reasons until someone acts. Each is reported after so many failures.
_WAITS_TO_REPORT = {
    "backup_refused": 3,
    "epoch_update_required": 5,
    "group_behind": 5,
    "group_broken": 0,
    "group_not_joined": 3,
    "group_removed": 3,
    "plaintext_not_allowed": 0,
    "snapshot_too_large": 0,
    "snapshot_unavailable": 5,
}


def at_risk(delivery: Delivery, reason: str) -> Notice:
    return Notice(NoticeType.SEND_AT_RISK, reason, reason, delivery.id)


def notice_of(delivery: Delivery, verdict: Verdict | None, too_old_before: int) -> Notice | None:
    """A reminder or notice that fails makes none, since it has no channel left to say so."""
    if delivery.limits_from < too_old_before:
        return None
    if isinstance(verdict, Finish) and (notice_type := _OF_ENDING.get((delivery.kind, verdict.state))):
        occasion = f"{delivery.revision} {delivery.limits_from}"
        return Notice(notice_type, verdict.reason or verdict.state, occasion, delivery.id)
    if isinstance(verdict, Wait) and delivery.kind is Kind.SEND and verdict.reason in _WAITS_TO_REPORT:
        is_lasting = delivery.failures >= _WAITS_TO_REPORT[verdict.reason]
        return at_risk(delivery, verdict.reason) if is_lasting else None
    return None
