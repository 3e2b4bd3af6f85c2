"""Standard Webhooks: the id and the body are frozen, and the signature is made for each attempt."""

from standardwebhooks import Webhook

from dispatch.model.addresses import request_url
from dispatch.model.channels import WebhookChannel, webhook_key
from dispatch.model.outcomes import Accepted, Outcome, Result, Setback
from dispatch.model.wakeup import WakeUp
from dispatch.protocol import canonical
from dispatch.protocol.timestamps import to_datetime
from dispatch.station.answers import retry_hint
from dispatch.station.transport import Transport


async def deliver(channel: WebhookChannel, wakeup: WakeUp, transport: Transport, now: int) -> Outcome:
    try:
        url = request_url(channel.url)
    except ValueError:
        # An earlier release stored such addresses.
        return Setback(Result.REJECTED, "address_malformed")
    body = canonical.encode({"data": wakeup.data, "timestamp": wakeup.timestamp, "type": wakeup.type})
    headers = {
        "Content-Type": "application/json",
        "webhook-id": wakeup.id,
        "webhook-timestamp": str(now // 1000),
        "webhook-signature": Webhook(webhook_key(channel.secret)).sign(
            wakeup.id, to_datetime(now), body.decode()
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
