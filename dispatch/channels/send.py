"""The one way to every channel."""

from dispatch.channels import apprise, push, webhook
from dispatch.model.channels import AppriseChannel, Channel, PushChannel, WebhookChannel
from dispatch.model.holders import Holder
from dispatch.model.outcomes import Outcome
from dispatch.model.policy import Policy
from dispatch.model.wakeup import WakeUp
from dispatch.runtime.services import Services

NO_CHANNEL = "no_channel"


def channel_of(services: Services, holder: Holder) -> Channel | None:
    return holder.channel or services.policy.default_channel


def check_channel(policy: Policy, channel: Channel) -> None:
    match channel:
        case WebhookChannel():
            policy.check_address(channel.url, "The webhook's address")
        case PushChannel():
            policy.check_address(channel.gateway_url, "The gateway's address")
        case AppriseChannel():
            apprise.check_urls(channel.urls)


async def deliver(services: Services, channel: Channel, wakeup: WakeUp) -> Outcome:
    match channel:
        case WebhookChannel():
            return await webhook.deliver(channel, wakeup, services.transport, services.clock.now())
        case PushChannel():
            return await push.deliver(channel, wakeup, services.transport, services.clock.now())
        case AppriseChannel():
            return await apprise.deliver(channel, wakeup, services.policy.request_timeout * len(channel.urls))
