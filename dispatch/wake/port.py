"""The one way to every channel."""

from dataclasses import replace

from dispatch.durations import HOUR
from dispatch.holders import Holder
from dispatch.outcomes import Outcome, Setback
from dispatch.services import Services
from dispatch.wake import apprise, push, webhook
from dispatch.wake.channels import AppriseChannel, Channel, PushChannel, WebhookChannel
from dispatch.wake.wakeup import WakeUp

NO_CHANNEL = "no_channel"


def channel_of(services: Services, holder: Holder) -> Channel | None:
    return holder.channel or services.policy.default_channel


async def deliver(services: Services, channel: Channel, wakeup: WakeUp) -> Outcome:
    """One attempt. A wait that the other side asks for is obeyed for an hour at most."""
    outcome = await _attempt(services, channel, wakeup)
    if isinstance(outcome, Setback):
        return replace(outcome, retry_after=min(outcome.retry_after, HOUR))
    return outcome


async def _attempt(services: Services, channel: Channel, wakeup: WakeUp) -> Outcome:
    match channel:
        case WebhookChannel():
            return await webhook.deliver(channel, wakeup, services.transport, services.clock.now())
        case PushChannel():
            return await push.deliver(channel, wakeup, services.transport, services.clock.now())
        case AppriseChannel():
            return await apprise.deliver(channel, wakeup, services.policy.request_timeout * len(channel.urls))
