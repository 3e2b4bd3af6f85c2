"""A setback, as one sentence for the person who ran a command."""

from dispatch.errors import BadInput, SendlaterError, command
from dispatch.model.entries import LIST_TOO_LARGE, MOST_ENTRIES, TOO_MANY_ENTRIES
from dispatch.model.outcomes import Result, Setback

CHECK_PROXY = "check that HTTPS_PROXY names a working HTTP proxy, or list the host in NO_PROXY"

_TRY_AGAIN = "try again later"
_CHECK_IT_IS_UP = "check that it is up and try again"
_CHECK_ADDRESS = "check station_url in the bundle"
_CAUSES = {
    "clock_skew": (
        "refuses requests because the database's clock is far from its own",
        "set the clocks right",
    ),
    "connection_lost": ("broke off the connection", _TRY_AGAIN),
    "gate_origin_mismatch": ("names a login gate outside its Account Authority", "tell its operator"),
    "history_too_long": ("has more Events in that Realm than sendlater reads", "use the holder's app"),
    "http_not_allowed": ("would be reached over plain HTTP", "use https:// or set SENDLATER_ALLOW_HTTP=true"),
    "malformed_reply": ("gave an answer that is not Arkret", _TRY_AGAIN),
    "not_a_station": ("does not describe itself as an Arkret Station", _CHECK_ADDRESS),
    "proxy_failed": ("cannot be reached through the proxy", CHECK_PROXY),
    "rate_limited": ("allows no more requests for now", _TRY_AGAIN),
    "redirected": ("answered with a redirect, which is never followed", _CHECK_ADDRESS),
    "reply_too_large": ("gave a larger answer than sendlater reads", "tell its operator"),
    "station_changed": (
        "no longer has the identity that was recorded",
        f"if that is expected, run {command('holder add BUNDLE', 'accept_station_change')}",
    ),
    "station_url_mismatch": ("gives another address as its own", _CHECK_ADDRESS),
    "timeout": ("did not answer in time", _TRY_AGAIN),
    "tls_failed": ("has a TLS certificate that cannot be verified", _CHECK_ADDRESS),
    "unreachable": ("cannot be reached", _CHECK_IT_IS_UP),
    "unsupported_protocol_version": ("does not speak Arkret 1.0", _CHECK_ADDRESS),
}
COVERAGE_ADVICE = {
    LIST_TOO_LARGE: (
        "their list is over 16 MiB and only a change feed can bring it in parts, so run a worker "
        "and have the Station's operator turn the feed on, or have the holder delete entries"
    ),
    TOO_MANY_ENTRIES: (
        f"no more than {MOST_ENTRIES:,} plans, reminders and snoozes are read for a holder, "
        "so have the holder delete some"
    ),
}
_ELSEWHERE = "choose another Strand"
_CONSENT = f"{_ELSEWHERE}, or have the holder run {command('enrol', 'unlock', 'encrypted')}"
_UNSENDABLE = {
    "circle_not_active": ("is in a Circle that is archived", _ELSEWHERE),
    "conversation_not_open": (
        "is a direct conversation that is suspended, or not yet fully set up",
        "have the holder open it in their own app, and check that the two are still contacts",
    ),
    "encrypted_circle": (
        "is in an encrypted Circle, to which no app adds sendlater",
        "use the holder's app, or choose a Strand outside the Circle",
    ),
    "no_recovery_policy": (
        "is encrypted, and the account has no recovery policy, without which a Station takes no encrypted message",
        "have the holder set up recovery in their own app",
    ),
    "plaintext_not_allowed": (
        "is in a Realm that does not let its Station read messages",
        "have an administrator of the Realm add the governing Station to its plaintext-visible services, "
        "for message_content",
    ),
    "recovery_key_mismatch": (
        "is encrypted, and the Station names another Recovery Key for this account than the one that was enrolled",
        f"if the holder has a new one, have them run {command('enrol', 'unlock', 'encrypted')}; "
        "if not, tell the Station's operator",
    ),
    "scope_encrypted": (
        "is end-to-end encrypted, and the holder has not let sendlater into such Strands",
        _CONSENT,
    ),
    "snapshot_too_large": (
        "is in a Realm whose snapshot is too large to be served, which leaves open whether it takes plaintext",
        "use the holder's app, or choose another Realm",
    ),
    "snapshot_unavailable": (
        "is in a Realm whose snapshot the Station cannot make now, which leaves open whether it takes plaintext",
        "try again later, and tell the Station's operator if it lasts",
    ),
    "strand_not_active": ("is archived", _ELSEWHERE),
    "strand_unresolved": ("is missing from its Realm's snapshot", _ELSEWHERE),
    "track_disabled": ("has its discussion turned off", _ELSEWHERE),
    "unsupported_encryption": (
        "is in a Realm that is encrypted under another scheme than ak.encryption.epoch_content_aead.v1",
        "use the holder's app, or choose another Realm",
    ),
    "unsupported_scope": (
        "is a direct conversation, and the holder has not let sendlater into those",
        _CONSENT,
    ),
}


def unsendable(reason: str, subject: str = "That Strand") -> BadInput:
    cause, way_out = _UNSENDABLE[reason]
    may_pass = reason == "snapshot_unavailable"
    return BadInput(f"{subject} {cause} ({reason})", way_out, code=reason, is_transient=may_pass)


def station_error(url: str, setback: Setback, consequence: str) -> SendlaterError:
    if setback.result is Result.UNAUTHORIZED:
        cause = f"refuses the holder's credentials ({setback.reason})"
        way_out = f"have the holder make a fresh bundle with {command('enrol', 'login')}"
    elif setback.result is Result.REJECTED and setback.reason not in _CAUSES:
        cause, way_out = f"refused the request ({setback.reason})", "check the bundle and its dialect"
    else:
        cause, way_out = _CAUSES.get(setback.reason, (f"is not available ({setback.reason})", _TRY_AGAIN))
    return SendlaterError(
        f"The Station at {url} {cause}, so {consequence}",
        way_out,
        code="station_error",
        retry_after=setback.retry_after if setback.result is Result.THROTTLED else None,
        is_transient=way_out in (_TRY_AGAIN, _CHECK_IT_IS_UP),
    )
