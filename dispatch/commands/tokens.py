"""Making and revoking tokens, and the commands as the bearer of one may use them."""

import secrets
from contextlib import suppress
from copy import copy
from dataclasses import replace
from typing import Self, cast

from dispatch.commands.access import Guard
from dispatch.commands.call import Warn, administering
from dispatch.commands.lookups import Lookups
from dispatch.errors import BadInput, BrokenSeal, NotFound, Unauthenticated, argument, command
from dispatch.model.holders import HolderView
from dispatch.model.subscriptions import MOST_SUBSCRIPTIONS
from dispatch.model.tokens import Token, hash_of, is_secret, is_token_id, new_secret, new_token_id
from dispatch.ports.calls import call_store
from dispatch.when.durations import DAY, SECOND

SESSION_LIFETIME = 14 * DAY
_MOST_SESSIONS = 20
_LONGEST_LABEL = 100
_LONGEST_LIFETIME = 36_525 * DAY
_NEW_TOKEN = f"an operator makes one with {command('token create')}"


class TokenCommands(Lookups):
    async def create_token(
        self,
        holder_name: str | None,
        *,
        read_only: bool = False,
        lifetime: int | None = None,
        label: str | None = None,
    ) -> tuple[Token, str]:
        """Without a holder it is an operator's. Also returns its secret, which cannot be had again."""
        if label is not None and not (label.isprintable() and 0 < len(label) <= _LONGEST_LABEL):
            raise BadInput(f"{argument('label')} is one line of 1 to {_LONGEST_LABEL} characters")
        if lifetime is not None and not SECOND <= lifetime <= _LONGEST_LIFETIME:
            raise BadInput(f"{argument('expires')} is from one second to 100 years", "give one within that")
        holder = None if holder_name is None else await self.holder_view(holder_name)
        now, secret = await self.now(), new_secret()
        token = Token(
            id=new_token_id(),
            holder_id=holder.id if holder else None,
            holder=holder.name if holder else None,
            read_only=read_only,
            label=label,
            created_at=now,
            expires_at=None if lifetime is None else now + lifetime,
        )
        async with administering(self._store, self._caller, "token create", holder, detail=token.id):
            await call_store(self._store.add_token, token, hash_of(secret))
        return token, secret

    async def tokens(self, holder_name: str | None) -> list[Token]:
        return await call_store(self._store.tokens, await self._holder_filter(holder_name))

    async def revoke_token(self, token_id: str) -> Token:
        """Its secret will do for its id, since one that has leaked may be all that is known of it."""
        token = await self._with_secret(token_id) or await self._with_id(token_id)
        if token is None:
            # What was typed may be a mangled secret, so it is not quoted.
            raise NotFound("No token has that id", f"{command('token list')} shows the ids")
        holder = None if token.holder is None else await self.holder_view(token.holder)
        async with administering(self._store, self._caller, "token revoke", holder, detail=token.id):
            await call_store(self._store.revoke_token, token.id)
        if not token.read_only:
            await self._warn_of_what_outlasts(holder)
        return await self._with_id(token.id) or token

    async def authenticate(self, secret: str) -> Token:
        return await self._if_valid(await self._with_secret(secret))

    async def valid_token(self, token_id: str) -> Token:
        """For a front door that has seen the secret before."""
        return await self._if_valid(await self._with_id(token_id))

    async def begin_session(self, token: Token) -> str:
        """Returns a secret that stands for the token in a browser, and is good for nothing else."""
        secret = secrets.token_urlsafe(32)
        await call_store(self._store.add_session, token.id, hash_of(secret), SESSION_LIFETIME, _MOST_SESSIONS)
        return secret

    async def token_of_session(self, secret: str) -> Token:
        if (token := await call_store(self._store.token_of_session, hash_of(secret))) is None:
            raise Unauthenticated("The session has ended", "sign in again")
        return await self._if_valid(token)

    async def end_session(self, secret: str) -> None:
        """Anybody may ask for this, so a secret that is made up must not cost a write."""
        if await call_store(self._store.token_of_session, hash_of(secret)):
            await call_store(self._store.delete_session, hash_of(secret))

    def acting_for(self, token: Token, warn: Warn) -> Self:
        """The commands within that token's rights. They share these connections, so one for each request is cheap."""
        scoped = copy(self)
        scoped._caller = replace(self._caller, actor=token.actor, warn=warn, token=token)
        return cast(Self, Guard(scoped, scoped._caller))

    async def _warn_of_what_outlasts(self, holder: HolderView | None) -> None:
        """Addresses stay, so that a token can be replaced. After a leak, they would go on serving the thief."""
        views = await call_store(self._views.subscriptions, holder.id if holder else None)
        receivers = await call_store(self._store.receivers, [view.id for view in views])
        if ids := sorted(each for each, receiver in receivers.items() if receiver.webhook.untrusted):
            named = ", ".join(ids) if len(ids) <= MOST_SUBSCRIPTIONS else f"{len(ids):,} of them"
            self._caller.warn(
                f"Subscriptions that were added over HTTP still get events ({named}); "
                f"if the token has leaked, look through {command('subscription list')}."
            )
        with suppress(BrokenSeal):
            opened = await call_store(self._store.holder, holder.id) if holder else None
            if opened and opened.channel and opened.channel.untrusted:
                self._caller.warn(
                    f"{opened.name}'s channel was set over HTTP, and still gets their reminders; "
                    f"if the token has leaked, use {command('channel clear')}."
                )

    async def _with_secret(self, secret: str) -> Token | None:
        return await call_store(self._store.token_by_hash, hash_of(secret)) if is_secret(secret) else None

    async def _with_id(self, token_id: str) -> Token | None:
        return await call_store(self._store.token, token_id) if is_token_id(token_id) else None

    async def _if_valid(self, token: Token | None) -> Token:
        if token is None:
            raise Unauthenticated("That token is not known", _NEW_TOKEN)
        now = token.created_at if token.expires_at is None else await self.now()
        if (state := token.state(now)) != "active":
            raise Unauthenticated(f"That token is {state}", _NEW_TOKEN)
        return token
