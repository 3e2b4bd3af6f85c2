"""The one way to every channel."""

from dataclasses import replace

from dispatch.channels import apprise, push, webhook
from dispatch.model.channels import AppriseChannel, Channel, PushChannel, WebhookChannel
from dispatch.model.holders import Holder
from dispatch.model.outcomes import Outcome, Setback
from dispatch.model.wakeup import WakeUp
from dispatch.runtime.services import Services
from dispatch.when.durations import HOUR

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
