"""The one way to every channel."""

from dispatch.holders import Holder
from dispatch.outcomes import Outcome
from dispatch.services import Services
from dispatch.wake import apprise, push, webhook
from dispatch.wake.channels import AppriseChannel, Channel, PushChannel, WebhookChannel
from dispatch.wake.wakeup import WakeUp

NO_CHANNEL = "no_channel"


def channel_of(services: Services, holder: Holder) -> Channel | None:
    return holder.channel or services.policy.default_channel


async def deliver(services: Services, channel: Channel, wakeup: WakeUp) -> Outcome:
    """One attempt."""
    match channel:
        case WebhookChannel():
            return await webhook.deliver(channel, wakeup, services.transport, services.clock.now())
        case PushChannel():
            return await push.deliver(channel, wakeup, services.transport, services.clock.now())
        case AppriseChannel():
            return await apprise.deliver(channel, wakeup, services.policy.request_timeout * len(channel.urls))
