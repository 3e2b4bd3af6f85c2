"""What the routes of /v1 share."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, ConfigDict, Field

from dispatch.errors import word
from dispatch.protocol.canonical import JsonObject
from worker.http_wording import HTTP
from worker.web.access import Visit

# A bound on a length also makes pydantic refuse half of a surrogate pair, which no other layer could encode.
Words = Annotated[str, Field(max_length=2100)]
Text = Annotated[str, Field(max_length=65_536)]
When = Annotated[
    Words,
    Field(description="RFC 3339, or words as the commands take them.", examples=["tomorrow 9am", "in 2h"]),
]
Zone = Annotated[Words, Field(description="Else the holder's, else the server's.", examples=["Europe/Paris"])]
StrandName = Annotated[Words, Field(description="A title, `Realm/title` or an id.", examples=["General"])]
Mentions = Annotated[
    list[Words], Field(max_length=100, description="Members' handles, names or principal ids.")
]
Reveal = Annotated[
    bool, Query(description="Add the text and the conversation. It is audited, and only a holder may.")
]


class Input(BaseModel):
    """A name that is not known is refused, since a misspelt one would else be dropped unnoticed."""

    model_config = ConfigDict(extra="forbid")


class Body(Input):
    model_config = ConfigDict(strict=True)


def v1_router(tag: str) -> APIRouter:
    return APIRouter(tags=[tag], generate_unique_id_function=lambda route: route.name)


def with_warnings(visit: Visit, document: JsonObject) -> JsonObject:
    return document | {"warnings": [word(warning, HTTP) for warning in dict.fromkeys(visit.warnings)]}
