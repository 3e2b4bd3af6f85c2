"""Who must do what before a holder's messages flow again."""

from enum import StrEnum

from dispatch.model.holders import CHANNEL_DAMAGED, PAUSED_BY_HAND, HolderView
from dispatch.model.outcomes import DEVICE_REFUSALS


class Action(StrEnum):
    ACCEPT_STATION_CHANGE = "accept_station_change"
    RESTORE_ACCOUNT = "restore_account"
    ENROL = "enrol"
    UNLOCK = "unlock"
    LOGIN = "login"
    SAVE_AGAIN = "save_again"
    SET_CHANNEL = "set_channel"


def needed_action(holder: HolderView) -> Action | None:
    """The first thing to do. Enrolling and unlocking both log in as well."""
    if holder.checkpoint.reason == "station_changed":
        return Action.ACCEPT_STATION_CHANGE
    if (holder.reason or "").startswith("account_"):
        return Action.RESTORE_ACCOUNT
    if holder.reason in DEVICE_REFUSALS:
        return Action.ENROL
    if holder.reason == CHANNEL_DAMAGED:
        return Action.SET_CHANNEL
    if holder.lacks_secret:
        return Action.UNLOCK
    if holder.grant_has_expired or holder.reason not in (None, PAUSED_BY_HAND):
        return Action.LOGIN
    return Action.SAVE_AGAIN if holder.checkpoint.unreadable_count else None


def instructions(holder: HolderView, action: Action) -> tuple[str, str]:
    """Who, and what."""
    return {
        Action.ACCEPT_STATION_CHANGE: ("operator", "sendlater holder add BUNDLE --accept-station-change"),
        Action.RESTORE_ACCOUNT: ("Station's operator", "restore the account; then the holder logs in"),
        Action.ENROL: ("holder", f"sendlater enrol {holder.station_url}"),
        Action.UNLOCK: ("holder", "sendlater enrol --unlock"),
        Action.LOGIN: ("holder", "sendlater enrol --login"),
        Action.SAVE_AGAIN: ("holder", "save the unreadable entries again in an app, or delete them"),
        Action.SET_CHANNEL: ("operator", "sendlater channel set"),
    }[action]
