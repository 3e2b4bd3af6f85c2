"""What a browser is shown in place of a problem document."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any, cast

from fastapi import FastAPI, Request
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import RedirectResponse, Response

from dispatch.errors import SendlaterError
from worker.web.console import browser
from worker.web.console.rendering import link, render
from worker.web.console.words import said

_Handler = Callable[[Request, Any], Awaitable[Response]]

_TITLES = {
    401: "Please sign in again",
    403: "That is not allowed",
    404: "There is nothing here",
    405: "There is nothing here",
    413: "That is too long",
    429: "Too many requests",
    502: "The Station is in trouble",
    503: "The database is in trouble",
}


def answer_with_pages(app: FastAPI) -> None:
    """Comes after the API's handlers, and keeps their statuses."""
    for kind in (SendlaterError, HTTPException):
        app.add_exception_handler(kind, partial(_answer, cast(_Handler, app.exception_handlers[kind])))


async def _answer(as_problem: _Handler, request: Request, error: Exception) -> Response:
    problem = await as_problem(request, error)
    if not f"{request.scope['path']}/".startswith(f"{browser.ROOT}/"):
        return problem
    status = problem.status_code
    if status == 401 and request.method == "GET":
        here = "?".join(filter(None, (request.scope["path"], request.url.query)))
        return RedirectResponse(link("sign-in", next=here if here != browser.ROOT else None), 303)
    page = render(
        "failure",
        status,
        title=_TITLES.get(status, "That did not work"),
        sentence=said(error.message) if isinstance(error, SendlaterError) else _not_served(error, status),
        typed=await _typed_text(request) if isinstance(error, SendlaterError) else None,
        status=status,
        token=getattr(request.state, "token", None),
        csrf=browser.form_token(request),
    )
    page.headers.update(
        {name: problem.headers[name] for name in ("Allow", "Retry-After") if name in problem.headers}
    )
    return page


def _not_served(error: Exception, status: int) -> str:
    if status == 413:
        return f"{cast(HTTPException, error).detail}; go back and shorten it."
    return "The console has no page at this address."


async def _typed_text(request: Request) -> str | None:
    """A form that never reached its own page, as when the session had ended, must not cost its text."""
    if request.method == "POST" and not browser.is_cross_site(request):
        with suppress(HTTPException, ClientDisconnect):
            return (await browser.typed_in(request)).get("text")
    return None
