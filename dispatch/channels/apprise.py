"""Apprise reaches phones and mailboxes. Those cannot drop a repeat, so this channel is at-least-once."""

import asyncio
import logging
import threading
from collections.abc import Sequence
from functools import cache
from typing import Any
from weakref import WeakValueDictionary

from dispatch.channels.sentences import in_words, without_markdown, without_mentions
from dispatch.errors import BadInput, refusing
from dispatch.model.channels import AppriseChannel
from dispatch.model.outcomes import Accepted, Outcome, Result, Setback
from dispatch.model.wakeup import WakeUp
from dispatch.station.threads import on_own_thread

# Apprise blocks, so each attempt has a thread of its own, which outlives it if the service hangs.
THREADS_PER_HOLDER = 2

_READ_TEXT_AS_MARKDOWN = ("Discord", "Guilded", "Mattermost")
_CHATS = (*_READ_TEXT_AS_MARKDOWN, "Google Chat", "Matrix", "Rocket.Chat", "Slack", "Zulip")

_threads_of_holder: WeakValueDictionary[str, threading.Semaphore] = WeakValueDictionary()


def check_urls(urls: Sequence[str]) -> None:
    with refusing(
        ImportError, "Apprise is not installed", "install sendlater with its extra, as '.[apprise]'"
    ):
        services = _library().Apprise()
    for position, url in enumerate(urls, 1):
        if not (url.isprintable() and services.add(url)):
            raise BadInput(
                f"Apprise does not understand address {position}", "see its manual for the service's form"
            )


async def deliver(channel: AppriseChannel, wakeup: WakeUp, longest_wait: int) -> Outcome:
    threads = _threads_of_holder.setdefault(wakeup.data["holder"], threading.Semaphore(THREADS_PER_HOLDER))
    if not threads.acquire(blocking=False):
        return Setback(Result.RETRYABLE, "timeout")

    def notify() -> bool:
        try:
            return _notify(channel, wakeup)
        finally:
            threads.release()

    try:
        attempt = on_own_thread("apprise", notify)
    except OSError:
        threads.release()
        return Setback(Result.RETRYABLE, "apprise_failed")
    try:
        async with asyncio.timeout(longest_wait / 1000):
            accepted = await attempt
    except ImportError:
        return Setback(Result.RETRYABLE, "apprise_not_installed")
    except TimeoutError:
        return Setback(Result.UNKNOWN, "timeout")
    # Apprise does not say which address failed or how, so some may have got it.
    return Accepted() if accepted else Setback(Result.UNKNOWN, "apprise_failed")


def _notify(channel: AppriseChannel, wakeup: WakeUp) -> bool:
    library = _library()
    title, body = in_words(wakeup)
    # With either of its defaults, Apprise would queue the work in one pool that all holders share.
    asset = library.AppriseAsset(async_mode=False, service_timeout=0)
    services = library.Apprise(list(channel.urls), asset=asset)
    accepted = len(services) > 0
    for service in services:
        name = str(service.service_name)
        text = without_mentions(body) if name in _CHATS else body
        text = without_markdown(text) if name in _READ_TEXT_AS_MARKDOWN else text
        # Declaring it text makes Apprise escape it for the services that it knows to read HTML or Markdown.
        accepted &= bool(
            library.Apprise(service, asset=asset).notify(text, title, body_format=library.NotifyFormat.TEXT)
        )
    return accepted


@cache
def _library() -> Any:
    import apprise

    # Its warnings quote addresses, and with them their tokens.
    logging.getLogger("apprise").propagate = False
    logging.getLogger("apprise").addHandler(logging.NullHandler())
    return apprise
