"""What a browser keeps between pages, and the checks that a form came from one of them."""

import hmac
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Sequence

import orjson
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import Response

from dispatch.errors import Forbidden

ROOT = "/console"
SESSION, ZONE, NEWS = "sendlater_session", "sendlater_zone", "sendlater_news"

# A browser drops a cookie of over 4,096 bytes.
_LARGEST_NEWS = 2800
_LONGEST_LINE = 600


async def typed_in(request: Request) -> QueryParams:
    """A form's fields. No form has a file, so Starlette's own parser, which would store one, is not used."""
    return QueryParams(await request.body()) if request.method == "POST" else request.query_params


def is_cross_site(request: Request) -> bool:
    """Another port of the same host counts too, although it shares the cookies."""
    if site := request.headers.get("Sec-Fetch-Site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("Origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("Host")


def form_token(request: Request) -> str:
    return _signature(request, "form")


async def check_form(request: Request, has_session: bool = True) -> None:
    token = (await typed_in(request)).get("csrf", "")
    if is_cross_site(request) or (has_session and not _same(token, form_token(request))):
        raise Forbidden(
            "That form is from another site, or from before you last signed in, so nothing was done",
            "open the page anew",
            code="cross_site",
        )


def set_cookie(request: Request, response: Response, name: str, value: str, seconds: int) -> None:
    # Behind a TLS proxy that sends no X-Forwarded-Proto, only the browser's Origin tells.
    is_secure = request.url.scheme == "https" or request.headers.get("Origin", "").startswith("https:")
    response.set_cookie(name, value, seconds, path=ROOT, secure=is_secure, httponly=True, samesite="lax")


def leave_news(request: Request, response: Response, lines: Sequence[str]) -> None:
    """For the next page to show once. It is signed, so that no other site can put words on a page."""
    kept = [line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}…" for line in lines]
    while len(packed := orjson.dumps(kept)) > _LARGEST_NEWS:
        kept.pop()
    spelt = urlsafe_b64encode(packed).decode().rstrip("=")
    set_cookie(request, response, NEWS, f"{spelt}.{_signature(request, f'news {spelt}')}", 60)


def news_in(request: Request) -> list[str]:
    spelt, _, signature = request.cookies.get(NEWS, "").partition(".")
    if not _same(signature, _signature(request, f"news {spelt}")):
        return []
    return list(orjson.loads(urlsafe_b64decode(spelt + "==")))


def _signature(request: Request, what: str) -> str:
    return hmac.new(request.cookies.get(SESSION, "").encode(), what.encode(), "sha256").hexdigest()


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(), expected.encode())
