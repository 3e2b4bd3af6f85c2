"""Standard Webhooks: the id and the body are frozen, and the signature is made for each attempt."""

from collections.abc import Sequence

from standardwebhooks import Webhook

from dispatch.model.addresses import request_url
from dispatch.model.channels import WebhookChannel, webhook_key
from dispatch.model.outcomes import Accepted, Outcome, Result, Setback
from dispatch.model.wakeup import WakeUp
from dispatch.protocol import canonical
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.timestamps import to_datetime
from dispatch.station.answers import retry_hint
from dispatch.station.transport import Transport


async def deliver(channel: WebhookChannel, wakeup: WakeUp, transport: Transport, now: int) -> Outcome:
    document = {"data": wakeup.data, "timestamp": wakeup.timestamp, "type": wakeup.type}
    return await post(channel, [channel.secret], wakeup.id, document, transport, now)


async def post(
    channel: WebhookChannel,
    secrets: Sequence[str],
    webhook_id: str,
    document: JsonObject,
    transport: Transport,
    now: int,
) -> Outcome:
    """It is signed with each of `secrets`, and a receiver needs only one of them."""
    try:
        url = request_url(channel.url)
    except ValueError:
        # An earlier release stored such addresses.
        return Setback(Result.REJECTED, "address_malformed")
    body = canonical.encode(document)
    headers = {
        "Content-Type": "application/json",
        "webhook-id": webhook_id,
        "webhook-timestamp": str(now // 1000),
        "webhook-signature": " ".join(
            Webhook(webhook_key(secret)).sign(webhook_id, to_datetime(now), body.decode())
            for secret in secrets
        ),
    }
    reply = await transport.request("POST", url, headers, body, cap=None, untrusted=channel.address_rule)
    if isinstance(reply, Setback):
        return reply
    if 200 <= reply.status < 300:
        return Accepted()
    # 410 is how a receiver says that it wants no more. Anything else may be mended.
    result = {410: Result.REJECTED, 429: Result.THROTTLED}.get(reply.status, Result.RETRYABLE)
    return Setback(result, f"http_{reply.status}", retry_hint(reply, {}, now))
