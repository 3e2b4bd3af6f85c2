from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from sendlater._async_scheduler import AsyncScheduler
from sendlater._boundary import public_call
from sendlater._errors import Error

P = ParamSpec("P")
T = TypeVar("T")


def _blocking(
    method: Callable[Concatenate[AsyncScheduler, P], Coroutine[Any, Any, T]],
) -> "Callable[Concatenate[Scheduler, P], T]":
    @wraps(method)
    def call(self: "Scheduler", /, *arguments: P.args, **options: P.kwargs) -> T:
        return self._connection.loop.run(method(self._async, *arguments, **options))

    call.__module__, call.__qualname__ = __name__, f"Scheduler.{method.__name__}"
    return call


class Scheduler:
    """Schedules for one holder: through a server, or with the settings and the database that the commands use.

    It sends nothing itself: `sendlater run` or a fleet does. Every call blocks, and threads may share it.
    """

    def __init__(
        self,
        holder: str | None = None,
        *,
        url: str | None = None,
        token: str | None = None,
        timeout: float = 60,
        allow_http: bool = False,
    ) -> None:
        """`holder` may be left out where there is only one, or with the `url` of a server and a holder's `token`.

        A server has `timeout` seconds for each answer. Plain HTTP to another machine needs `allow_http`.
        """
        self._async = AsyncScheduler(holder, url=url, token=token, timeout=timeout, allow_http=allow_http)
        self._connection = self._async._connection
        try:
            with public_call():
                self._connection.loop.run(self._connection.connect())
        except Error:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connections, and end the thread that keeps them."""
        self._connection.close()

    send = _blocking(AsyncScheduler.send)
    remind = _blocking(AsyncScheduler.remind)
    edit = _blocking(AsyncScheduler.edit)
    cancel = _blocking(AsyncScheduler.cancel)
    send_now = _blocking(AsyncScheduler.send_now)
    retry = _blocking(AsyncScheduler.retry)
    get = _blocking(AsyncScheduler.get)
    find = _blocking(AsyncScheduler.find)
    wait = _blocking(AsyncScheduler.wait)
    list = _blocking(AsyncScheduler.list)
    agenda = _blocking(AsyncScheduler.agenda)
    strands = _blocking(AsyncScheduler.strands)
    send_series = _blocking(AsyncScheduler.send_series)
    remind_series = _blocking(AsyncScheduler.remind_series)
    list_series = _blocking(AsyncScheduler.list_series)
    get_series = _blocking(AsyncScheduler.get_series)
    edit_series = _blocking(AsyncScheduler.edit_series)
    pause_series = _blocking(AsyncScheduler.pause_series)
    resume_series = _blocking(AsyncScheduler.resume_series)
    stop_series = _blocking(AsyncScheduler.stop_series)
    skip_series = _blocking(AsyncScheduler.skip_series)
    unskip_series = _blocking(AsyncScheduler.unskip_series)
