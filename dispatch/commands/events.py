"""The commands that read outcome events, and that manage the subscriptions to which they are pushed."""

import secrets
import time
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager

from pydantic import ValidationError

from dispatch.channels.send import check_channel
from dispatch.commands.call import administering
from dispatch.commands.tokens import TokenCommands
from dispatch.errors import BadInput, NotFound, argument, command
from dispatch.model.channels import WebhookChannel, check_webhook_secret
from dispatch.model.events import FROM_NOW, Cursor, EventPage
from dispatch.model.subscriptions import Receiver, Subscription, SubscriptionView
from dispatch.model.validation import Fault
from dispatch.ports.calls import call_store
from dispatch.when.durations import DAY, MINUTE, SECOND, quote

LONGEST_POLL = MINUTE
MOST_EVENTS_PER_PAGE = 1000
DEFAULT_OVERLAP = DAY
_LONGEST_OVERLAP = 30 * DAY


class EventCommands(TokenCommands):
    async def events(
        self, holder_name: str | None, after: str | None = None, wait: int = 0, limit: int = 100
    ) -> EventPage:
        """Oldest first. If there is none after the cursor, it waits that long for one."""
        if not 0 <= wait <= LONGEST_POLL:
            raise BadInput(f"{argument('wait')} is not between 0 and {LONGEST_POLL // SECOND} seconds")
        if not 1 <= limit <= MOST_EVENTS_PER_PAGE:
            raise BadInput(f"{argument('limit')} is not between 1 and {MOST_EVENTS_PER_PAGE}")
        deadline, watch = time.monotonic() + wait / SECOND, self._services.event_watch
        cursor = None if after is None or after == FROM_NOW else Cursor.parse(after)
        holder_id = await self._holder_filter(holder_name)
        await self._number_events()
        if after == FROM_NOW:
            cursor = await call_store(self._store.latest_cursor)
        while True:
            page = await call_store(self._store.read_events, holder_id, cursor, limit)
            if page.events or watch.is_closed or (left := deadline - time.monotonic()) <= 0:
                return page
            cursor = page.next_cursor
            await watch.wait(holder_id, cursor.number, left)
            if token := self._caller.token:
                # It may have been revoked during the wait.
                await self.valid_token(token.id)

    async def subscriptions(self, holder_name: str | None) -> list[Subscription]:
        return await self._opened(await self._subscription_views(holder_name))

    async def find_subscription(self, ending: str, holder_name: str | None) -> Subscription:
        """By any unambiguous ending of its id. With a token it takes the whole id, as for a delivery."""
        matches = str.__eq__ if self._caller.token else str.endswith
        found = [view for view in await self._subscription_views(holder_name) if matches(view.id, ending)]
        if not (ending and found):
            relation = "is" if self._caller.token else "ends in"
            remedy = f"{command('subscription list')} shows the ids"
            raise NotFound(f"No subscription's id {relation} {quote(ending)}", remedy)
        if len(found) > 1:
            raise BadInput(f"Several subscriptions' ids end in {quote(ending)}", "give more of the id")
        return (await self._opened(found))[0]

    async def add_subscription(self, holder_name: str | None, url: str, secret: str) -> Subscription:
        """Without a holder's name it covers every holder in the caller's scope, including later ones."""
        try:
            webhook = WebhookChannel(url=url, secret=secret, untrusted=self._caller.token is not None)
        except ValidationError as error:
            fault = Fault.of(error)
            raise fault.refusal(f"The {fault.path[0]}") from None
        check_channel(self._services.policy, webhook)
        holder_name = self._in_scope(holder_name)
        holder = None if holder_name is None else await self.holder_view(holder_name)
        subscription_id = f"sub_{secrets.token_hex(8)}"
        # What ended before now is not its business, even if no worker has been running to number it.
        await self._number_events()
        async with administering(
            self._store, self._caller, "subscription add", holder, detail=subscription_id
        ):
            await call_store(
                self._store.add_subscription,
                subscription_id,
                holder.id if holder else None,
                Receiver(webhook=webhook),
            )
        return await self.find_subscription(subscription_id, holder_name)

    async def rotate_subscription(
        self, ending: str, holder_name: str | None, secret: str, overlap: int = DEFAULT_OVERLAP
    ) -> Subscription:
        """Events are signed with both secrets for `overlap`, so that the receiver can change over."""
        try:
            check_webhook_secret(secret)
        except ValueError as error:
            raise BadInput("The secret is not valid", str(error)) from None
        if not 0 <= overlap <= _LONGEST_OVERLAP:
            raise BadInput(f"{argument('overlap')} is longer than {_LONGEST_OVERLAP // DAY} days")
        view = (await self.find_subscription(ending, holder_name)).view
        async with await self._changing("subscription rotate", view):
            await call_store(self._store.rotate_secret, view.id, secret, overlap)
        return await self.find_subscription(view.id, view.holder)

    async def resume_subscription(self, ending: str, holder_name: str | None) -> Subscription:
        view = (await self.find_subscription(ending, holder_name)).view
        async with await self._changing("subscription resume", view):
            await call_store(self._store.resume_subscription, view.id)
        return await self.find_subscription(view.id, view.holder)

    async def remove_subscription(self, ending: str, holder_name: str | None) -> Subscription:
        subscription = await self.find_subscription(ending, holder_name)
        async with await self._changing("subscription remove", subscription.view):
            await call_store(self._store.remove_subscription, subscription.view.id)
        return subscription

    async def _number_events(self) -> None:
        while await call_store(self._store.number_events):
            pass

    async def _prune_events(self, keep: int) -> int:
        await self._number_events()
        total = 0
        while (deleted := await call_store(self._store.prune_events, keep)) is not None:
            total += deleted
        return total

    async def _subscription_views(self, holder_name: str | None) -> list[SubscriptionView]:
        return await call_store(self._views.subscriptions, await self._holder_filter(holder_name))

    async def _opened(self, views: Sequence[SubscriptionView]) -> list[Subscription]:
        receivers = await call_store(self._store.receivers, [view.id for view in views])
        return [Subscription(view, receivers.get(view.id)) for view in views]

    async def _changing(self, name: str, view: SubscriptionView) -> AbstractAsyncContextManager[None]:
        holder = None if view.holder is None else await self.holder_view(view.holder)
        return administering(self._store, self._caller, name, holder, detail=view.id)
