"""Blocking calls that another party can make hang. In a pool, enough of them would starve everyone else's."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


def on_own_thread(name: str, call: Callable[[], T]) -> asyncio.Future[T]:
    """The caller bounds how many run. Cancelling leaves the call running, and it does not delay an exit."""
    answer: Future[T] = Future()
    answer.set_running_or_notify_cancel()

    def run() -> None:
        try:
            answer.set_result(call())
        except BaseException as error:
            answer.set_exception(error)

    try:
        threading.Thread(target=run, name=name, daemon=True).start()
    except RuntimeError as error:
        raise OSError("no thread can be started") from error
    return asyncio.wrap_future(answer)
