"""Errors as RFC 9457 problem documents."""

from collections.abc import Mapping
from http import HTTPStatus
from math import ceil

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from dispatch import errors
from dispatch.errors import SendlaterError
from dispatch.when.durations import SECOND, quote
from worker.http_wording import HTTP

MEDIA_TYPE = "application/problem+json"

_BY_CODE = {
    "not_found": 404,
    "outcome_unknown": 504,
    "relay_only": 403,
    "done_in_part": 504,
    "station_error": 502,
}
# The most specific comes first.
_BY_KIND = {
    errors.Unauthenticated: 401,
    errors.Forbidden: 403,
    errors.Conflict: 409,
    errors.BadInput: 422,
    errors.StoreUnavailable: 503,
    errors.BrokenSeal: 503,
}
_CODES = {404: "not_found", 405: "method_not_allowed", 413: "too_large"}


class Problem(BaseModel):
    type: str = Field(description="Always `about:blank`.")
    title: str = Field(description="The status, in words.")
    status: int
    detail: str = Field(description="The cause and the way out, for a person.")
    code: str = Field(description="For a program. It is the one that the commands give.")
    transient: bool = Field(description="Whether the cause may pass by itself, so that waiting can help.")
    id: str = Field(
        "", description="With `outcome_unknown`: the delivery or series that may have been written."
    )


def status_of(error: SendlaterError) -> int:
    if error.retry_after is not None and error.code != errors.WriteUnknown.code:
        return 429
    by_kind = next((status for kind, status in _BY_KIND.items() if isinstance(error, kind)), 502)
    return _BY_CODE.get(error.code, by_kind)


def problem(
    status: int,
    code: str,
    detail: str,
    headers: Mapping[str, str] | None = None,
    about: str | None = None,
    transient: bool = False,
) -> JSONResponse:
    # An error may quote half of a surrogate pair, which JSON can bring in and UTF-8 cannot take out.
    detail = detail.encode(errors="backslashreplace").decode()
    title = HTTPStatus(status).phrase
    document = {"type": "about:blank", "title": title, "status": status, "detail": detail, "code": code}
    document["transient"] = transient
    return JSONResponse(document | ({"id": about} if about else {}), status, headers, MEDIA_TYPE)


def answer_with_problems(app: FastAPI) -> None:
    app.exception_handler(SendlaterError)(_refused)
    app.exception_handler(RequestValidationError)(_invalid)
    app.exception_handler(HTTPException)(_not_served)


async def _refused(_request: Request, error: SendlaterError) -> JSONResponse:
    status, headers = status_of(error), {}
    if status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    if error.retry_after is not None:
        headers["Retry-After"] = str(max(1, ceil(error.retry_after / SECOND)))
    return problem(
        status, error.code, errors.word(error.message, HTTP), headers, error.delivery_id, error.is_transient
    )


async def _invalid(request: Request, error: RequestValidationError) -> JSONResponse:
    """The input itself is never quoted, since it may be a text or a secret."""
    fault = error.errors()[0]
    # Before the member's own name may stand the tag of a union, and after it a position in a list.
    names = [part for part in fault["loc"][1:] if isinstance(part, str)]
    if fault["type"] == "json_invalid" or not names:
        detail = (
            "The body is not the JSON object that this route takes, sent as 'Content-Type: application/json'"
        )
    elif fault["type"] == "extra_forbidden":
        detail = f"{quote(names[-1])} is not one of the names that this route takes"
    else:
        detail = f"`{names[-1]}` is not valid: {fault['msg'][0].lower()}{fault['msg'][1:]}"
    return await _refused(request, errors.BadInput(detail, "see /openapi.json"))


async def _not_served(request: Request, error: HTTPException) -> JSONResponse:
    if error.status_code == 400:
        return await _refused(request, errors.BadInput("The body cannot be read", "send JSON in UTF-8"))
    detail = f"{error.detail}; see /openapi.json."
    return problem(error.status_code, _CODES.get(error.status_code, "failed"), detail, error.headers)
