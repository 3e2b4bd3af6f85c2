"""What went wrong with a delivery or a holder, in a sentence, and the way out."""

from typing import NamedTuple

from dispatch.channels.sentences import cause_and_advice
from dispatch.model.contents import Planned
from dispatch.model.deliveries import DeliveryView, Kind, State
from dispatch.model.holder_actions import Action, instructions, needed_action
from dispatch.model.holders import HolderView
from dispatch.model.mirror import SNOOZED

_WHAT = {
    State.SCHEDULED: "It is held up",
    State.FROZEN: "It has not got through yet",
    State.FAILED: "It could not be sent",
    State.EXPIRED: "It became too late to send",
    State.UNKNOWN: "It is not known whether it arrived",
}
_WAYS_OUT = {
    State.SCHEDULED: "It goes by itself once that has passed. Until then you can change or cancel it.",
    State.FROZEN: "sendlater keeps trying. You can try again at once, or give it up.",
    State.FAILED: "Try again once that is mended, or write it anew.",
    State.EXPIRED: "Try again to send it late, or write it anew.",
    State.UNKNOWN: "Look whether it is there. If it is not, try again.",
}
_CHECK_CHANNEL = "Check your channel under Reminders, and then try again."
_CHANNEL_REASONS = {
    "address_not_allowed": "the channel's address is a private one",
    "apprise_failed": "your channel's service did not take it",
    "apprise_not_installed": "the operator has not installed Apprise",
    "channel_changed": "your channel was changed meanwhile",
    "no_channel": "you have no channel",
}
# Beside those that notices have words for.
_CAUSES = _CHANNEL_REASONS | {
    "abandoned": "someone gave it up",
    "capability_denied": "the Station does not let you post there",
    "clock_skew": "the Station's clock and sendlater's disagree",
    "connection_lost": "the connection broke off",
    "entry_unreadable": "its plan cannot be read",
    "internal_error": "sendlater ran into a fault of its own",
    "poison": "sendlater ran into a fault of its own",
    "rate_limited": "the Station allows no more requests for now",
    "relay_only": "this fleet sends only what your apps schedule",
    "scope_changed": "its conversation was moved meanwhile",
    "secret_stale": "your app encrypts with a secret that sendlater lacks",
    "timeout": "no answer came in time",
    "tls_failed": "a TLS certificate could not be verified",
    "too_late": "nothing was sending at its time",
    "worker_lost": "a worker stopped while sending it",
}
_FOR_A_CHANNEL = {
    "retries_exhausted": "your channel kept failing",
    "unreachable": "your channel could not be reached",
}
_NEEDS = {
    Action.ACCEPT_STATION_CHANGE: "The Station no longer has the identity that was recorded.",
    Action.RESTORE_ACCOUNT: "The Station has closed or suspended the account.",
    Action.ENROL: "The Station no longer accepts sendlater's device.",
    Action.UNLOCK: "The account has a new secret, which sendlater lacks.",
    Action.LOGIN: "sendlater's login has ended.",
    Action.SAVE_AGAIN: "Some plans cannot be read, and are skipped.",
    Action.SET_CHANNEL: "The stored channel is damaged.",
}


class Trouble(NamedTuple):
    sentence: str
    way_out: str


class Need(NamedTuple):
    sentence: str
    who: str
    what: str


def trouble_of(delivery: DeliveryView | Planned) -> Trouble | None:
    state, reason = delivery.state, delivery.reason
    if state is None or state not in _WHAT or (not state.is_final and reason in (None, SNOOZED)):
        return None
    if reason is None:
        return Trouble(f"{_WHAT[state]}.", _WAYS_OUT[state])
    cause, advice = cause_and_advice(reason)
    if delivery.kind in (Kind.REMINDER, Kind.NOTICE):
        cause = _FOR_A_CHANNEL.get(reason, cause)
        if reason in _CHANNEL_REASONS or reason in _FOR_A_CHANNEL or reason.startswith("http_"):
            advice = _CHECK_CHANNEL
    cause = cause or _CAUSES.get(reason) or f"the answer was “{reason.replace('_', ' ')}”"
    return Trouble(f"{_WHAT[state]}, because {cause}.", advice or _WAYS_OUT[state])


def need_of(holder: HolderView) -> Need | None:
    action = needed_action(holder)
    return None if action is None else Need(_NEEDS[action], *instructions(holder, action))
