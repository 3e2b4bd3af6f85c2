"""Signing in and out, and the files that every page loads."""

import re
from pathlib import PurePath

from fastapi import APIRouter, Request
from starlette.exceptions import HTTPException
from starlette.responses import RedirectResponse, Response

from dispatch.commands.tokens import SESSION_LIFETIME
from dispatch.errors import SendlaterError
from dispatch.model.tokens import Role
from dispatch.when.durations import SECOND
from worker.web.console import browser
from worker.web.console.page import AnyPage, console_router
from worker.web.console.rendering import STATIC, link, render
from worker.web.console.words import said
from worker.web.door import door_of
from worker.web.problems import status_of

router, root = console_router(), APIRouter(include_in_schema=False)

_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_OWN_PAGE = re.compile(rf"{browser.ROOT}/[a-z]+(/[\w:-]+)*(\?[!-~]*)?", re.ASCII)
_ZONE_NAME = re.compile(r"[\w/+-]{1,64}", re.ASCII)


@root.get("/")
async def to_console() -> Response:
    return RedirectResponse(link(), 303)


@router.get("")
@router.get("/")
async def home(page: AnyPage) -> Response:
    return RedirectResponse(link("agenda" if page.visit.token.role is Role.HOLDER else "overview"), 303)


@router.get("/sign-in")
async def sign_in_form(request: Request) -> Response:
    return render("sign_in", then=request.query_params.get("next", ""), error=None)


@router.post("/sign-in")
async def sign_in(request: Request) -> Response:
    await browser.check_form(request, has_session=False)
    door, form = door_of(request), await browser.typed_in(request)
    then = form.get("next", "")
    try:
        token = await door.commands.authenticate(form.get("token", "").strip())
        with door.limits.admit(token.id):
            if earlier := request.cookies.get(browser.SESSION):
                await door.commands.end_session(earlier)
            secret = await door.commands.begin_session(token)
    except SendlaterError as error:
        return render("sign_in", status_of(error), then=then, error=said(error.message))
    response = RedirectResponse(then if _OWN_PAGE.fullmatch(then) else link(), 303)
    browser.set_cookie(request, response, browser.SESSION, secret, SESSION_LIFETIME // SECOND)
    if _ZONE_NAME.fullmatch(zone := form.get("zone", "")):
        browser.set_cookie(request, response, browser.ZONE, zone, SESSION_LIFETIME // SECOND)
    return response


@router.post("/sign-out")
async def sign_out(request: Request) -> Response:
    """It needs no valid token, since one that is read-only or revoked must be able to leave."""
    secret = request.cookies.get(browser.SESSION)
    await browser.check_form(request, has_session=bool(secret))
    if secret:
        await door_of(request).commands.end_session(secret)
    response = RedirectResponse(link("sign-in"), 303)
    for name in (browser.SESSION, browser.ZONE, browser.NEWS):
        response.delete_cookie(name, browser.ROOT)
    return response


@router.get("/static/{name}")
async def static_file(name: str) -> Response:
    """A page asks for it by its digest, so it may be kept for good."""
    if name not in STATIC:
        raise HTTPException(404)
    kept = {"Cache-Control": "public, max-age=31536000, immutable"}
    return Response(STATIC[name], headers=kept, media_type=_TYPES[PurePath(name).suffix])
