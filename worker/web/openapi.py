"""The OpenAPI document: what FastAPI derives from the routes, with their access and their problems added."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from fastapi import FastAPI
from fastapi.routing import iter_route_contexts

from dispatch.model.tokens import Role
from worker.web.access import Access
from worker.web.limits import LARGEST_BODY
from worker.web.problems import MEDIA_TYPE, Problem

_PROBLEMS = {
    401: "There is no token, or it is unknown, revoked or expired.",
    403: "The token may not do this, or the fleet only relays.",
    404: "There is no such thing, or it is another holder's.",
    409: "It is too late, or something else came first.",
    413: f"The body is over {LARGEST_BODY // 1024} KiB.",
    422: "The input is bad, and nothing was done.",
    429: "The token or the Station allows no more for now.",
    502: "The Station or the channel failed, and nothing was done.",
    503: "The database is not available, or what it holds of the holder is damaged.",
    504: "The write may or may not have taken effect.",
}
_RETRY_AFTER = {"Retry-After": {"description": "Seconds.", "required": True, "schema": {"type": "integer"}}}
_WHOSE = {Role.HOLDER: "a holder's", Role.OPERATOR: "an operator's"}


class Endpoint(NamedTuple):
    method: str
    path: str
    # None if it needs no token.
    access: Access | None


def endpoints(app: FastAPI) -> Iterator[Endpoint]:
    """The table of every route and page."""
    for route in iter_route_contexts(app.routes):
        dependant = getattr(route, "dependant", None)
        for method in sorted(route.methods or ("GET",)):
            yield Endpoint(method, route.path or "", dependant and _access_of(dependant))


def describe(app: FastAPI) -> dict[str, Any]:
    document = FastAPI.openapi(app)
    components = document["components"]
    for name in ("HTTPValidationError", "ValidationError"):
        components["schemas"].pop(name, None)
    components["schemas"]["Problem"] = Problem.model_json_schema()
    components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    components["responses"] = {
        str(status): {
            "description": meaning,
            "content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
        }
        | ({"headers": _RETRY_AFTER} if status == 429 else {})
        for status, meaning in _PROBLEMS.items()
    }
    document["security"] = [{"token": []}]
    for method, path, access in endpoints(app):
        if access and (operation := document["paths"].get(path, {}).get(method.lower())):
            rule = access.rule(method)
            needs = f"Needs {' or '.join(_WHOSE[role] for role in rule.roles)} token{' that may write' * rule.writes}."
            operation["description"] = f"{operation.get('description', '')}\n\n{needs}".strip()
            absent = (() if rule.writes else (409, 504)) + (() if "requestBody" in operation else (413,))
            operation["responses"] |= {
                str(status): {"$ref": f"#/components/responses/{status}"}
                for status in _PROBLEMS
                if status not in absent
            }
    return document


def _access_of(dependant: Any) -> Access | None:
    if isinstance(dependant.call, Access):
        return dependant.call
    return next(filter(None, map(_access_of, dependant.dependencies)), None)
