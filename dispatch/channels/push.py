"""Arkret's blind push: the device learns that it should look, and the gateway learns nothing."""

import hashlib
from dataclasses import replace

from yarl import URL

from dispatch.model.channels import PushChannel
from dispatch.model.outcomes import Accepted, Outcome, Result, Setback
from dispatch.model.wakeup import CHANNEL_TEST, REMINDER_DUE, WakeUp
from dispatch.protocol import canonical
from dispatch.protocol.encoding import from_b64u
from dispatch.protocol.http_signatures import sign_request
from dispatch.protocol.signing import SigningKey
from dispatch.station.answers import MALFORMED, code_or, read_refusal, retry_hint
from dispatch.station.transport import Reply, Transport

# This size is ample for the outcomes of a hundred devices.
_LARGEST_REPLY = 64 * 1024
_MAY_BE_RETRIED = {"push_gateway_unreachable": Result.RETRYABLE, "rate_limited": Result.THROTTLED}


async def deliver(channel: PushChannel, wakeup: WakeUp, transport: Transport, now: int) -> Outcome:
    notification = {
        "devices": [{"device_id": device} for device in dict.fromkeys(channel.devices)],
        "push_target_id": channel.target,
        "wakeup_kind": "reminder" if wakeup.type in (REMINDER_DUE, CHANNEL_TEST) else "scheduled_send",
    }
    body = canonical.encode({"notification": notification})
    url = URL(f"{channel.gateway_url}/_arkret/edge/push/notify")
    covered = {
        "Arkret-Operation": "ak.edge.push.command.notify.v1",
        "Source-Service-ID": channel.service_id,
        "Destination-Service-ID": channel.gateway_id,
        # A key must not come back with another body, as it would after the channel's devices change.
        "Idempotency-Key": hashlib.sha256(wakeup.id.encode() + body).hexdigest(),
    }
    key = SigningKey(from_b64u(channel.key, "the service key"))
    headers = sign_request(
        "POST", str(url), url.host_port_subcomponent or "", covered, body, channel.key_id, key, now
    )
    headers |= {"Content-Type": "application/json"}
    reply = await transport.request(
        "POST", url, headers, body, cap=_LARGEST_REPLY, untrusted=channel.address_rule
    )
    if isinstance(reply, Setback):
        return reply
    if reply.status == 200:
        return _read_outcomes(reply, channel, now)
    refusal = read_refusal(reply, now)
    # It is the operator's key that was refused, which says nothing about the holder's.
    return replace(refusal, result=Result.REJECTED) if refusal.result is Result.UNAUTHORIZED else refusal


def _read_outcomes(reply: Reply, channel: PushChannel, now: int) -> Outcome:
    """One woken device is enough, since the holder is then told."""
    answer = reply.json()
    try:
        outcomes = [outcome for outcome in answer["outcomes"] if outcome["device_id"] in channel.devices]
        statuses = {outcome["gateway_status"] for outcome in outcomes}
    except (KeyError, TypeError):
        return MALFORMED
    if answer.get("push_target_id") != channel.target or not statuses:
        return MALFORMED
    if statuses & {"accepted", "duplicate"}:
        return Accepted(Result.COMMITTED if "accepted" in statuses else Result.DUPLICATE)
    reasons = [code_or(outcome.get("reason_code"), "rejected") for outcome in outcomes]
    for outcome, reason in zip(outcomes, reasons, strict=True):
        if reason in _MAY_BE_RETRIED:
            return Setback(_MAY_BE_RETRIED[reason], reason, retry_hint(reply, outcome, now))
    return Setback(Result.REJECTED, reasons[0])
