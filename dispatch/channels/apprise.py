"""Apprise reaches phones and mailboxes. Those cannot drop a repeat, so this channel is at-least-once."""

import asyncio
import hmac
import logging
import re
import threading
from functools import cache
from typing import Any
from weakref import WeakValueDictionary

from dispatch.channels.sentences import in_words, without_markdown, without_mentions
from dispatch.errors import BadInput, refusing
from dispatch.model.addresses import ADDRESS_NOT_ALLOWED
from dispatch.model.channels import MOST_APPRISE_ADDRESSES, AppriseChannel
from dispatch.model.outcomes import Accepted, Outcome, Result, Setback
from dispatch.model.wakeup import WakeUp
from dispatch.station.threads import on_own_thread

# Apprise blocks, so each attempt has a thread of its own, which outlives it if the service hangs.
THREADS_PER_HOLDER = 2

_READ_TEXT_AS_MARKDOWN = ("Discord", "Guilded", "Mattermost")
_CHATS = (*_READ_TEXT_AS_MARKDOWN, "Google Chat", "Matrix", "Rocket.Chat", "Slack", "Zulip")

# Apprise opens its own connections, and some of its options read local files. So an untrusted channel may name
# only services whose host is fixed, and no options.
_HOSTED = re.compile(
    r"(discord|pbul|pover|prowl|slack|tgram)://[\w:@#/.-]+|ntfys?://(ntfy\.sh/)?[\w-]+", re.ASCII
)

_threads_of_holder: WeakValueDictionary[str, threading.Semaphore] = WeakValueDictionary()


def check(channel: AppriseChannel) -> None:
    with refusing(
        ImportError, "Apprise is not installed", "install sendlater with its extra, as '.[apprise]'"
    ):
        addresses = _addresses(channel)
    if not 0 < len(addresses) <= MOST_APPRISE_ADDRESSES:
        raise BadInput(f"There are {len(addresses)} addresses", f"give 1 to {MOST_APPRISE_ADDRESSES}")
    if not _is_within_bounds(channel):
        raise BadInput(
            "Only the operator may set such an Apprise address",
            "use a webhook, or discord://, ntfys://TOPIC, pbul://, pover://, prowl://, slack:// or tgram:// "
            "without options",
            code=ADDRESS_NOT_ALLOWED,
        )
    for position, url in enumerate(addresses, 1):
        if not (url.isprintable() and _library().Apprise.instantiate(url) is not None):
            raise BadInput(
                f"Apprise does not understand address {position}", "see its manual for the service's form"
            )


async def deliver(
    channel: AppriseChannel, wakeup: WakeUp, wait_for_each: int, reached: set[str] | None = None
) -> Outcome:
    """`reached` has a label for each address that has taken this wake-up, and gains the others as they do."""
    if not _is_within_bounds(channel):
        return Setback(Result.REJECTED, ADDRESS_NOT_ALLOWED)
    threads = _threads_of_holder.setdefault(wakeup.data["holder"], threading.Semaphore(THREADS_PER_HOLDER))
    if not threads.acquire(blocking=False):
        return Setback(Result.RETRYABLE, "timeout")

    def notify() -> bool:
        try:
            return _notify_the_rest(channel, wakeup, set() if reached is None else reached)
        finally:
            threads.release()

    try:
        attempt = on_own_thread("apprise", notify)
    except OSError:
        threads.release()
        return Setback(Result.RETRYABLE, "apprise_failed")
    try:
        async with asyncio.timeout(wait_for_each * max(1, "".join(channel.urls).count("://")) / 1000):
            accepted = await attempt
    except ImportError:
        return Setback(Result.RETRYABLE, "apprise_not_installed")
    except TimeoutError:
        return Setback(Result.UNKNOWN, "timeout")
    # An address that failed may have got it all the same.
    return Accepted() if accepted else Setback(Result.UNKNOWN, "apprise_failed")


def _is_within_bounds(channel: AppriseChannel) -> bool:
    each = (url for given in channel.urls for url in re.split(r"[\s,;]+", given) if url)
    return not channel.untrusted or all(map(_HOSTED.fullmatch, each))


def _addresses(channel: AppriseChannel) -> list[str]:
    """Apprise's own documents join addresses with commas. Unsplit, the second would be the path of the first."""
    return list(dict.fromkeys(_library().utils.parse.parse_urls(*channel.urls)))


def _notify_the_rest(channel: AppriseChannel, wakeup: WakeUp, reached: set[str]) -> bool:
    # Labels are stored unsealed. The wake-up's id is not, so a label cannot be matched with a guessed address.
    by_label = {
        hmac.digest(wakeup.id.encode(), url.encode(), "sha256")[:8].hex(): url for url in _addresses(channel)
    }
    for label, url in by_label.items():
        if label not in reached and _notify(url, wakeup):
            reached.add(label)
    return by_label.keys() <= reached


def _notify(url: str, wakeup: WakeUp) -> bool:
    library = _library()
    title, body = in_words(wakeup)
    # With either of its defaults, Apprise would queue the work in one pool that all holders share.
    asset = library.AppriseAsset(async_mode=False, service_timeout=0)
    if (service := library.Apprise.instantiate(url, asset=asset)) is None:
        return False
    name = str(service.service_name)
    text = without_mentions(body) if name in _CHATS else body
    text = without_markdown(text) if name in _READ_TEXT_AS_MARKDOWN else text
    # Declaring it text makes Apprise escape it for the services that it knows to read HTML or Markdown.
    return bool(
        library.Apprise(service, asset=asset).notify(text, title, body_format=library.NotifyFormat.TEXT)
    )


@cache
def _library() -> Any:
    import apprise.utils.parse

    # Its warnings quote addresses, and with them their tokens.
    logging.getLogger("apprise").propagate = False
    logging.getLogger("apprise").addHandler(logging.NullHandler())
    return apprise
