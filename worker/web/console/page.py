"""One request of a browser that is signed in: who asks, what they typed, and the ways to answer."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import tzinfo
from enum import StrEnum
from typing import Annotated, TypeVar

from fastapi import APIRouter, Depends, Request
from starlette.datastructures import QueryParams
from starlette.responses import RedirectResponse, Response

from dispatch.commands.api import Commands
from dispatch.errors import BadInput, SendlaterError, Unauthenticated, argument, refusing
from dispatch.model.tokens import Role, Token
from dispatch.when.times import find_zone
from worker.web.access import Access, Visit
from worker.web.console import browser
from worker.web.console.rendering import fingerprint, render
from worker.web.console.words import Calendar, plain_lines, said
from worker.web.door import door_of
from worker.web.problems import status_of

Choice = TypeVar("Choice", bound=StrEnum)


class SessionAccess(Access):
    async def token_of(self, request: Request) -> Token:
        if not (secret := request.cookies.get(browser.SESSION)):
            raise Unauthenticated("You are not signed in")
        # The form comes first, or one that is held back could act long after its token was revoked.
        await browser.typed_in(request)
        token = await door_of(request).commands.token_of_session(secret)
        # For the frame of an error's page.
        request.state.token = token
        if request.method == "POST":
            await browser.check_form(request)
        return token


@dataclass(frozen=True, slots=True)
class Page:
    request: Request
    visit: Visit
    # The fields of a form that was posted, or else the query.
    form: QueryParams
    calendar: Calendar

    @property
    def commands(self) -> Commands:
        return self.visit.commands

    @property
    def is_refresh(self) -> bool:
        """The page's script is asking, and will use only the parts that are marked as live."""
        return "X-Refresh" in self.request.headers

    def warn(self, warning: str) -> None:
        self.visit.warnings.append(warning)

    def text(self, name: str) -> str:
        return plain_lines(self.form.get(name, ""))

    def given(self, name: str) -> str | None:
        return self.text(name).strip() or None

    def number(self, name: str) -> int | None:
        typed = self.given(name)
        if typed and not (typed.isascii() and typed.isdigit() and len(typed) < 19):
            raise BadInput(f"{argument(name)} is not a whole number", "write one like 10")
        return int(typed) if typed else None

    def choice(self, name: str, choices: type[Choice]) -> Choice | None:
        typed = self.given(name)
        with refusing(ValueError, f"{argument(name)} is not one of the choices", "pick one from its list"):
            return None if typed is None else choices(typed)

    def changed(self, name: str) -> str | None:
        """None for a field that was left alone, so that saving undoes nothing that another device did meanwhile."""
        is_changed = name in self.form and fingerprint(self.text(name)) != self.form.get(f"was_{name}")
        return self.text(name) if is_changed else None

    def show(self, template: str, error: SendlaterError | None = None, /, **values: object) -> Response:
        news = [] if self.is_refresh else browser.news_in(self.request)
        response = render(
            template,
            status_of(error) if error else 200,
            token=self.visit.token,
            csrf=browser.form_token(self.request),
            calendar=self.calendar,
            form=self.form,
            error=error and said(error.message),
            news=news[0] if news else None,
            warnings=[*news[1:], *self._warnings()],
            **values,
        )
        if news:
            response.delete_cookie(browser.NEWS, browser.ROOT)
        return response

    def part(self, template: str, /, **values: object) -> Response:
        """A piece of a page, for its script to put in place."""
        return render(f"parts/{template}", calendar=self.calendar, warnings=self._warnings(), **values)

    def done(self, news: str, then: str) -> Response:
        response = RedirectResponse(then, 303)
        browser.leave_news(self.request, response, [news, *self._warnings()])
        return response

    def _warnings(self) -> list[str]:
        return [said(warning) for warning in dict.fromkeys(self.visit.warnings)]


def page_for(*roles: Role, writes: bool | None = None) -> Callable[..., Awaitable[Page]]:
    access = SessionAccess(*roles, writes=writes)

    async def open_page(request: Request, visit: Annotated[Visit, Depends(access)]) -> Page:
        zone = await _zone(visit, request.cookies.get(browser.ZONE))
        calendar = Calendar(await visit.commands.now(), zone)
        return Page(request, visit, await browser.typed_in(request), calendar)

    return open_page


AnyPage = Annotated[Page, Depends(page_for(Role.HOLDER, Role.OPERATOR))]
HolderPage = Annotated[Page, Depends(page_for(Role.HOLDER))]
# A form that a read-only token could not send is not shown to one either.
HolderForm = Annotated[Page, Depends(page_for(Role.HOLDER, writes=True))]
OperatorPage = Annotated[Page, Depends(page_for(Role.OPERATOR))]


def console_router() -> APIRouter:
    return APIRouter(prefix=browser.ROOT, include_in_schema=False)


async def _zone(visit: Visit, of_browser: str | None) -> tzinfo:
    """The holder's own, or else the browser's, or else the server's."""
    own = None
    if visit.token.role is Role.HOLDER:
        with suppress(SendlaterError):
            own = (await visit.commands.holder(None)).bundle.timezone
    with suppress(BadInput):
        if name := own or of_browser:
            return find_zone(name)
    return await visit.commands.zone(None)
