"""A wake-up in words, for channels that a person reads."""

import re

from dispatch.model.notices import NoticeType
from dispatch.model.wakeup import CHANNEL_TEST, REMINDER_DUE, WakeUp

_STILL_PLANNED = "The plan is kept, so one of your apps may still send it."
_WORDS: dict[str, tuple[str, str]] = {
    REMINDER_DUE: ("Reminder", "A reminder of yours is due. Open your Arkret app to see it."),
    CHANNEL_TEST: ("Test", "This is a test: your reminders and notices will arrive here."),
    NoticeType.SEND_FAILED: (
        "Message not sent",
        f"Your scheduled message could not be sent{{why}}. {_STILL_PLANNED}",
    ),
    NoticeType.SEND_EXPIRED: (
        "Message not sent",
        f"Your scheduled message became too late to send{{why}}. {_STILL_PLANNED}",
    ),
    NoticeType.SEND_UNKNOWN: (
        "Message may not have been sent",
        "It is not known whether your scheduled message arrived{why}. Look before you send it again.",
    ),
    NoticeType.SEND_AT_RISK: (
        "Message at risk",
        "Your scheduled message cannot be sent as things stand{why}. Change it, or keep your app open at its time.",
    ),
    NoticeType.SEND_EDITED_TOO_LATE: (
        "Edit came too late",
        "Your scheduled message was already on its way, so its new version will not be sent from here.",
    ),
    NoticeType.SERIES_MISSED: (
        "Series fell behind",
        "A recurring message or reminder of yours missed one or more of its times{why}.",
    ),
    NoticeType.PIN_FAILED: (
        "Pins not changed",
        "A change to your pins could not be made{why}. No message is affected.",
    ),
    NoticeType.PIN_EXPIRED: (
        "Pins not changed",
        "A change to your pins became too late to make{why}. No message is affected.",
    ),
    NoticeType.PIN_UNKNOWN: (
        "Pins may not have changed",
        "It is not known whether a change to your pins arrived{why}. Look in your app.",
    ),
    NoticeType.ENTRY_UNREADABLE: (
        "Entry unreadable",
        "One of your scheduled messages or reminders cannot be read, and is skipped. Save it again in your app.",
    ),
    NoticeType.HOLDER_SECRET_STALE: (
        "New account secret needed",
        "Your app now encrypts with a secret that sendlater lacks. What you schedule waits until you run "
        "'sendlater enrol --unlock'.",
    ),
    NoticeType.HOLDER_PAUSED: (
        "Sending is paused",
        "Your scheduled messages and reminders are on hold{why}.",
    ),
}
_OPEN_YOUR_APP = (
    "Open your own app, which adds sendlater to direct conversations, and to Realms that you own "
    "or where you were granted ak.mls.commit."
)
# Sending from an app would meet the same refusal, so these take the place of the usual advice.
_AT_RISK_ADVICE = {
    "circle_not_active": "Have the Circle restored, or move the message.",
    "encrypted_circle": "Send it from your own app, or move the message.",
    "epoch_update_required": "It goes once a member's app has been opened and has renewed them.",
    "group_broken": "Send it from your own app, and ask the operator to have sendlater paired again.",
    "group_not_joined": _OPEN_YOUR_APP,
    "group_removed": _OPEN_YOUR_APP,
    "no_recovery_policy": "Set up recovery in your own app.",
    "payload_unsupported": "It will still be tried, but plain text or Markdown is safer.",
    "plaintext_not_allowed": "Ask an administrator of the Realm to allow that, or move the message.",
    "recovery_key_mismatch": "If you have a new one, enrol again with it. If not, tell the operator.",
    "strand_not_active": "Have the conversation restored, or move the message.",
    "track_disabled": "Have the discussion turned on, or move the message.",
}
_BECAUSE = {
    "auth_expired": "sendlater's login has ended",
    "backup_refused": "the Station refuses the backup of the conversation's keys",
    "circle_not_active": "its Circle is archived",
    "conversation_not_open": "the direct conversation is suspended or not fully set up",
    "device_revoked": "sendlater's device was revoked",
    "encrypted_circle": "it is for an encrypted Circle, which sendlater cannot join",
    "epoch_update_required": "the conversation's members have changed, and its keys have not been renewed",
    "group_behind": "sendlater cannot catch up with the encrypted conversation",
    "group_broken": "sendlater cannot follow the encrypted conversation",
    "group_not_joined": "sendlater has not been added to the encrypted conversation",
    "group_removed": "sendlater is no longer in the encrypted conversation",
    "may_have_been_sent": "the conversation holds something that may be this message, and cannot be read",
    "neighbour_not_pinned": "the pin that it was to go beside is gone",
    "no_recovery_policy": "your account has no recovery policy, which encrypted messages need",
    "paused_by_hand": "the operator paused them",
    "payload_not_encryptable": "it has parts that cannot be encrypted",
    "payload_unsupported": "it has formatting, attachments or metadata that Stations are known to refuse",
    "pin_target_not_pinned": "what was to be moved is not pinned",
    "plaintext_not_allowed": "its Realm does not let its Station read unencrypted messages",
    "recovery_key_mismatch": "the Station names another Recovery Key than the one that you enrolled with",
    "retries_exhausted": "the Station kept failing",
    "scope_encrypted": "the conversation is end-to-end encrypted",
    "session_grant_replay_expired": "sendlater's login has ended",
    "session_grant_replay_terminal": "sendlater's login has ended",
    "snapshot_too_large": "its Realm has grown too large for the Station to describe",
    "snapshot_unavailable": "the Station cannot describe its Realm",
    "strand_not_active": "the conversation is archived",
    "strand_unresolved": "its conversation cannot be found",
    "track_disabled": "the conversation's discussion is turned off",
    "unauthenticated": "sendlater's login has ended",
    "unreachable": "the Station could not be reached",
    "unsupported_encryption": "its Realm is encrypted under a scheme that sendlater lacks",
    "unsupported_scope": "it is for a direct conversation",
}


def in_words(wakeup: WakeUp) -> tuple[str, str]:
    """A title and a body, both plain text."""
    title, template = _WORDS[wakeup.type]
    data = wakeup.data
    reason = data.get("reason")
    if wakeup.type == NoticeType.SEND_AT_RISK and reason in _AT_RISK_ADVICE:
        template = f"Your scheduled message is at risk{{why}}. {_AT_RISK_ADVICE[reason]}"
    body = template.format(why=f", because {_BECAUSE[reason]}" if reason in _BECAUSE else f" ({reason})")
    if wakeup.reveals:
        body = data.get("note") or "A reminder of yours is due."
        body += "" if data.get("standalone") else f"\n\nIt is about {data['target_ref']}"
    elif wakeup.type.startswith(("send.", "pin.", "series.")):
        body += f" Its id ends in {data['id'][-12:]}."
    return f"{title} ({data['holder']})", body


def cause_and_advice(reason: str) -> tuple[str | None, str | None]:
    """A clause to follow "because", and a sentence, as far as a notice has them."""
    return _BECAUSE.get(reason), _AT_RISK_ADVICE.get(reason)


def without_mentions(text: str) -> str:
    """A space of no width after the @ keeps a chat service from calling anyone, and shows as nothing."""
    return re.sub(r"(?<![A-Za-z0-9])@(?=\S)", "@\u200b", text)


def without_markdown(text: str) -> str:
    return re.sub(r"[\\`*_~\[\]<>#|&$]|(?<![^\n ])[-+=]|(?<=\d)[.)](?= )", r"\\\g<0>", text)
