"""Apprise reaches phones and mailboxes. Those cannot drop a repeat, so this channel is at-least-once."""

import asyncio
import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

from dispatch.errors import BadInput
from dispatch.outcomes import Accepted, Outcome, Result, Setback
from dispatch.wake.channels import AppriseChannel
from dispatch.wake.sentences import in_words
from dispatch.wake.wakeup import WakeUp

_THREADS = 128
# So that one holder's hanging service leaves threads for the others.
THREADS_PER_HOLDER = 2


def check_urls(urls: Sequence[str]) -> None:
    try:
        services = _library().Apprise()
    except ImportError:
        raise BadInput(
            "Apprise is not installed; install sendlater with its extra, as '.[apprise]'."
        ) from None
    for position, url in enumerate(urls, 1):
        if not (url.isprintable() and services.add(url)):
            raise BadInput(
                f"Apprise does not understand address {position}; see its manual for the service's form."
            )


async def deliver(channel: AppriseChannel, wakeup: WakeUp, longest_wait: int) -> Outcome:
    try:
        async with asyncio.timeout(longest_wait / 1000):
            accepted = await asyncio.get_running_loop().run_in_executor(_threads(), _notify, channel, wakeup)
    except ImportError:
        return Setback(Result.RETRYABLE, "apprise_not_installed")
    except TimeoutError:
        return Setback(Result.UNKNOWN, "timeout")
    # Apprise does not say which address failed or how, so some may have got it.
    return Accepted() if accepted else Setback(Result.UNKNOWN, "apprise_failed")


def _notify(channel: AppriseChannel, wakeup: WakeUp) -> bool:
    library = _library()
    title, body = in_words(wakeup)
    # Declaring it text makes Apprise escape it for services that read HTML or Markdown.
    return bool(
        library.Apprise(list(channel.urls)).notify(body, title, body_format=library.NotifyFormat.TEXT)
    )


@cache
def _library() -> Any:
    import apprise

    # Its warnings quote addresses, and with them their tokens.
    logging.getLogger("apprise").propagate = False
    logging.getLogger("apprise").addHandler(logging.NullHandler())
    return apprise


@cache
def _threads() -> ThreadPoolExecutor:
    """Its own, because Apprise blocks and a slow service must not hold up the store's threads."""
    return ThreadPoolExecutor(_THREADS, "apprise")
