"""From a request to the commands that its token may use.

`Commands` decides what a token may do. A route repeats who it is for, so that a refusal comes before any
complaint about the input, and so that the OpenAPI document and the tests know.
"""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from dispatch.commands.access import Rule
from dispatch.commands.api import Commands
from dispatch.errors import Unauthenticated
from dispatch.model.tokens import Role, Token
from worker.web.door import door_of


@dataclass(frozen=True, slots=True)
class Visit:
    commands: Commands
    token: Token
    # As the commands gave them, so they still need `word`.
    warnings: list[str]


class Access:
    def __init__(self, *roles: Role, writes: bool | None = None) -> None:
        """Unless `writes` says otherwise, every method but GET and HEAD writes."""
        self._roles = roles
        self._writes = writes

    def rule(self, method: str) -> Rule:
        return Rule(self._roles, method not in ("GET", "HEAD") if self._writes is None else self._writes)

    async def token_of(self, request: Request) -> Token:
        scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise Unauthenticated("The request has no token", "send the header 'Authorization: Bearer TOKEN'")
        return await door_of(request).commands.authenticate(secret.strip())

    async def __call__(self, request: Request) -> AsyncIterator[Visit]:
        door, token, warnings = door_of(request), await self.token_of(request), list[str]()
        with door.limits.admit(token.id):
            self.rule(request.method).check(token.role, token.read_only)
            yield Visit(door.commands.acting_for(token, warnings.append), token, warnings)


AnyVisit = Annotated[Visit, Depends(Access(Role.HOLDER, Role.OPERATOR))]
HolderVisit = Annotated[Visit, Depends(Access(Role.HOLDER))]
OperatorVisit = Annotated[Visit, Depends(Access(Role.OPERATOR))]
