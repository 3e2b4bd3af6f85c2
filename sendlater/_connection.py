"""Keeps a form open on a loop of its own, so that any thread and any event loop may call it."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import TypeVar

from dispatch.errors import BadInput, SendlaterError, WriteUnknown, argument
from sendlater._form import AnswerLost, Form
from sendlater._http import UNREACHABLE, Server
from sendlater._remote import open_remote
from sendlater._requests import check_types
from worker.background import BackgroundLoop

T = TypeVar("T")

Opener = Callable[[str | None], AbstractAsyncContextManager[Form]]

_SECONDS_BEFORE_REPEATS = (0.1, 1.0)


class _Session(BackgroundLoop):
    def __init__(self) -> None:
        super().__init__()
        self.opening = asyncio.Lock()
        self.form: Form | None = None


class Connection:
    def __init__(
        self, holder: str | None, url: str | None, token: str | None, timeout: float, allow_http: bool
    ) -> None:
        check_types(str | None, holder=holder, url=url, token=token)
        check_types(int | float, timeout=timeout)
        if url is not None and token is not None:
            self._open: Opener = partial(open_remote, Server.checked(url, token, timeout, allow_http))
        elif url is None and token is None:
            self._open = _local_opener()
        else:
            remedy = "give both for a server, or neither for the database"
            raise BadInput(f"{argument('url')} and {argument('token')} go together", remedy)
        self._holder = holder
        self._starting = threading.Lock()
        self._session: _Session | None = None
        self._inherited: list[_Session] = []

    @property
    def loop(self) -> _Session:
        with self._starting:
            if self._session and self._session.is_inherited:
                self._inherited.append(self._session)
                self._session = None
            self._session = self._session or _Session()
            return self._session

    async def connect(self) -> None:
        session = self.loop
        await session.run_async(self._form(session))

    async def read(self, work: Callable[[Form], Awaitable[T]]) -> T:
        session = self.loop

        async def read() -> T:
            return await _reading(partial(work, await self._form(session)))

        return await session.run_async(read())

    async def write(self, work: Callable[[Form], Awaitable[T]], may_repeat: bool) -> T:
        session = self.loop

        async def write() -> T:
            attempt = partial(work, await self._form(session))
            return await (_writing(attempt) if may_repeat else attempt())

        return await session.run_async(write())

    def close(self) -> None:
        """A later call connects again."""
        with self._starting:
            session = self._session
            if session is None or session.is_inherited:
                return
            self._session = None
        session.stop()

    async def _form(self, session: _Session) -> Form:
        async with session.opening:
            if session.form is None:
                session.form = await _reading(
                    lambda: session.at_stop.enter_async_context(self._open(self._holder))
                )
                # The only holder stays the one that is meant, once there are others.
                self._holder = session.form.holder
            return session.form


def _local_opener() -> Opener:
    """The remote form loads no database driver, and reads no setting."""
    from sendlater._local import open_local
    from worker.settings import load_settings

    return partial(open_local, load_settings())


async def _reading(attempt: Callable[[], Awaitable[T]]) -> T:
    pauses = iter(_SECONDS_BEFORE_REPEATS)
    while True:
        try:
            return await attempt()
        except AnswerLost as lost:
            if (pause := next(pauses, None)) is None:
                raise SendlaterError(
                    lost.cause, "try again later", code=UNREACHABLE, is_transient=True
                ) from None
        await asyncio.sleep(pause)


async def _writing(attempt: Callable[[], Awaitable[T]]) -> T:
    """Only a success settles a write whose answer was lost. A refusal says nothing of the first request."""
    try:
        return await attempt()
    except AnswerLost as error:
        lost = error
    for pause in _SECONDS_BEFORE_REPEATS:
        await asyncio.sleep(pause)
        try:
            return await attempt()
        except SendlaterError as error:
            latest = error
            if not error.is_transient:
                break
    cause = (
        lost.cause
        if isinstance(latest, AnswerLost)
        else f"{lost.cause}, and a repeat failed ({latest.cause})"
    )
    raise WriteUnknown(cause, lost.remedy, delivery_id=latest.delivery_id, retry_after=latest.retry_after)
