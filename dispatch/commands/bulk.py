"""Retrying, cancelling or abandoning many deliveries. Choosing them writes nothing, so that it can be shown first."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from dispatch.commands.call import administering, check_may_write_plans
from dispatch.commands.change import PLAN_STAYS, Changes
from dispatch.commands.viewing import Viewing
from dispatch.errors import BadInput, BrokenSeal, SendlaterError, StoreUnavailable, WriteUnknown, argument
from dispatch.model.bulk import MOST_SELECTED, BulkAction, BulkFailure, BulkResult, Selection
from dispatch.model.deliveries import DeliveryView, Kind
from dispatch.model.filters import DeliveryFilter
from dispatch.ports.calls import call_store

# Takes how many deliveries have been dealt with, and how many there are.
Progress = Callable[[int, int], None]

# A holder is locked for one transaction, which must not hold up their messages for long.
_PER_TRANSACTION = 200
_ONE_BY_ONE = {
    BulkAction.RETRY: Changes.retry,
    BulkAction.CANCEL: Changes.cancel,
    BulkAction.ABANDON: Changes.abandon,
}


class BulkCommands(Viewing):
    async def preview_bulk(self, action: BulkAction, which: DeliveryFilter) -> Selection:
        """Chooses those that match and that the action can change."""
        which = replace(await self._for_views(which), open_to=action)
        found = await call_store(self._views.deliveries, which, MOST_SELECTED + 1)
        return self._selection(action, found, which.describe())

    async def select_bulk(self, action: BulkAction, deliveries: Sequence[DeliveryView]) -> Selection:
        return self._selection(action, {each.pk: each for each in deliveries}.values(), "by id")

    async def apply_bulk(self, selection: Selection, on_progress: Progress | None = None) -> BulkResult:
        """Each batch is a transaction with its audit, so a run that is cut short can be repeated."""
        action, total, result = selection.action, len(selection.deliveries), BulkResult([], [])
        if not total:
            return result
        detail = f"{total} chosen: {selection.description}"
        try:
            async with administering(self._store, self._caller, f"bulk {action}", detail=detail):
                for batch in _batches(selection):
                    await self._apply(action, batch, result)
                    if on_progress:
                        on_progress(len(result.done) + len(result.failed), total)
                await self._finish(action, result.done)
        except (StoreUnavailable, WriteUnknown):
            raise SendlaterError(
                f"The database stopped answering after {len(result.done)} of {total} were done",
                "repeat the command once it is back",
                code="done_in_part",
            ) from None
        result.done.sort(key=_turn)
        return result

    def _selection(self, action: BulkAction, chosen: Iterable[DeliveryView], description: str) -> Selection:
        deliveries = tuple(sorted(chosen, key=_turn))
        if len(deliveries) > MOST_SELECTED:
            remedy = f"choose fewer, as with {argument('since')} and {argument('until')}"
            raise BadInput(f"More than {MOST_SELECTED:,} deliveries match", remedy)
        if any(_writes_plans(action, each) for each in deliveries):
            check_may_write_plans(self._services.policy)
        return Selection(action, deliveries, description)

    async def _apply(self, action: BulkAction, batch: list[DeliveryView], result: BulkResult) -> None:
        # A pin has rules of its own. For those that the batch leaves unchanged, the single command says why.
        holder_id, pks = batch[0].holder_id, [each.pk for each in batch if each.kind is not Kind.PIN]
        try:
            done = await call_store(self._store.change_all, holder_id, action, pks, self._caller.actor)
        except (BadInput, BrokenSeal) as error:
            # The holder has been removed, or is damaged.
            result.failed.extend(BulkFailure(each.id, error) for each in batch)
            return
        for delivery in [each for each in batch if each.pk not in done]:
            try:
                call = self._call(await self.holder_by_id(holder_id))
                change = partial(_ONE_BY_ONE[action], Changes(call), delivery.pk)
                await call.audited(action.value, change, delivery.id, _writes_plans(action, delivery))
                done.add(delivery.pk)
            except SendlaterError as error:
                result.failed.append(BulkFailure(delivery.id, error))
        result.done.extend(await call_store(self._views.deliveries, DeliveryFilter(pks=tuple(done))))

    async def _finish(self, action: BulkAction, done: Sequence[DeliveryView]) -> None:
        warn, kinds = self._caller.warn, {each.kind for each in done}
        if action is BulkAction.ABANDON and Kind.SEND in kinds:
            warn(PLAN_STAYS)
        if action is BulkAction.CANCEL and kinds - {Kind.PIN}:
            warn("A worker now deletes the plans, and until it has, the holders' apps can still send them.")
        if action is BulkAction.RETRY:
            theirs = {each.holder_id for each in done if each.kind is not Kind.NOTICE}
            holders = [each for each in await call_store(self._views.holders) if each.id in theirs]
            for url in {each.station_url for each in holders}:
                if (station_id := await call_store(self._store.station_id, url)) is not None:
                    await call_store(self._store.end_throttle, station_id)
            if paused := sum(each.reason is not None for each in holders):
                warn(f"{paused} of the holders are paused, so theirs wait until they are resumed.")


def _turn(delivery: DeliveryView) -> tuple[int, str]:
    return delivery.due_at, delivery.id


def _writes_plans(action: BulkAction, delivery: DeliveryView) -> bool:
    return action is BulkAction.CANCEL and delivery.kind is not Kind.PIN


def _batches(selection: Selection) -> Iterator[list[DeliveryView]]:
    """Retries go earliest first, so none overtakes another. Cancels go latest first, so none frees the next."""
    by_holder = defaultdict(list)
    for delivery in selection.deliveries[:: 1 if selection.action is BulkAction.RETRY else -1]:
        by_holder[delivery.holder_id].append(delivery)
    for theirs in by_holder.values():
        for start in range(0, len(theirs), _PER_TRANSACTION):
            yield theirs[start : start + _PER_TRANSACTION]
