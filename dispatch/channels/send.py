"""The one way to every channel."""

from dispatch.channels import apprise, push, webhook
from dispatch.errors import BadInput
from dispatch.model.addresses import ADDRESS_NOT_ALLOWED, as_ip, may_reach, request_url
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
    if isinstance(channel, AppriseChannel):
        apprise.check(channel)
        return
    if isinstance(channel, WebhookChannel):
        url, what = channel.url, "The webhook's address"
    else:
        url, what = channel.gateway_url, "The gateway's address"
    policy.check_address(url, what)
    # This only tells a person early. A name is judged by what it leads to, at each connection.
    host = request_url(url).raw_host or ""
    if (rule := channel.address_rule) and as_ip(host) and not may_reach(host, rule, policy.allow_private):
        remedy = "use a public one, or ask the operator to add its network to SENDLATER_ALLOW_PRIVATE"
        raise BadInput(f"{what} is private", remedy, code=ADDRESS_NOT_ALLOWED)


async def deliver(
    services: Services, channel: Channel, wakeup: WakeUp, reached: set[str] | None = None
) -> Outcome:
    """Of a channel with several addresses, those in `reached` are left out, and those that take it are added."""
    match channel:
        case WebhookChannel():
            return await webhook.deliver(channel, wakeup, services.transport, services.clock.now())
        case PushChannel():
            return await push.deliver(channel, wakeup, services.transport, services.clock.now())
        case AppriseChannel():
            return await apprise.deliver(channel, wakeup, services.policy.request_timeout, reached)
