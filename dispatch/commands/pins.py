"""Scheduling pins and listing them, as the commands do it."""

from dataclasses import replace

from dispatch.commands.call import Call
from dispatch.commands.names import Names, check_typed_id
from dispatch.commands.schedule import NewMessage
from dispatch.errors import BadInput, Conflict, SendlaterError, argument, command
from dispatch.model.deliveries import DeliveryView, State
from dispatch.model.directory import is_id
from dispatch.model.outcomes import Setback
from dispatch.model.pins import NEIGHBOUR_NOT_PINNED, PinPlan
from dispatch.ports.calls import call_store
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.events import Scope
from dispatch.protocol.pins import HOME_KINDS, TARGET_KINDS, PinAction, check_id_among, kind_of
from dispatch.protocol.ranks import RANK_EXHAUSTED, check_rank
from dispatch.protocol.roster import NOT_PINNED, RANK_DIFFERS
from dispatch.station.errors import station_error
from dispatch.station.events import strand_of_message
from dispatch.station.pins import DIRECT_CONVERSATION, NO_SUCH_HOME, STRAND_UNRESOLVED, Homes, PinListing

_NOT_SCHEDULED = "nothing was scheduled"
_NOT_LISTED = "its pins cannot be listed"

_LOOK = f"{command('pin list')} shows what is pinned"
_FAILURES: dict[str | None, tuple[type[SendlaterError], str, str]] = {
    "not_found": (
        SendlaterError,
        "the Station shows no such target in that home's scope",
        "check the id, and pin what belongs to a Circle only inside it",
    ),
    NOT_PINNED: (Conflict, "the target is not pinned there", _LOOK),
    RANK_DIFFERS: (Conflict, "the pin is not as it was expected to be", _LOOK),
    NEIGHBOUR_NOT_PINNED: (Conflict, "its neighbour is not pinned there", _LOOK),
    RANK_EXHAUSTED: (Conflict, "no rank fits at that place", "move one of its neighbours first"),
}


class Pins:
    def __init__(self, call: Call) -> None:
        self._call = call
        self._store = call.store
        self._holder = call.holder
        self._session = call.writer.session
        self._homes = Homes(self._session)

    async def schedule(self, plan: PinPlan, due_at: int) -> str:
        """Without a home, a message is pinned to its own Strand. Returns the delivery's id."""
        plan = await self._with_ids(plan)
        _check(plan)
        home = plan.home or await self._own_strand(plan.target_ref or "")
        scope = await self._find(home, plan.realm_id, _NOT_SCHEDULED)
        plan = replace(plan, home=home, realm_id=scope.realm_id)
        (pin_id,) = await call_store(self._store.schedule_pins, self._holder.id, [(plan, due_at)])
        self._call.warn_if_paused()
        return pin_id

    async def attach(self, send_id: str, message: NewMessage, unpin_at: int | None) -> str:
        """Pin a scheduled message once it is sent. Returns the pin's id."""
        times = {PinAction.ADD: message.send_at, PinAction.REMOVE: unpin_at}
        pins = [
            (PinPlan(action=action, home=message.strand_id, send_id=send_id), due_at)
            for action, due_at in times.items()
            if due_at is not None
        ]
        return (await call_store(self._store.schedule_pins, self._holder.id, pins))[0]

    async def listing(self, home: str, realm_id: str | None) -> PinListing:
        if not is_id(home):
            home, realm_id = await Names(self._call).strand(home, realm_id)
        _check_id(home, HOME_KINDS, "HOME")
        check_typed_id(realm_id, "realm", argument("realm"))
        listing = await self._homes.listing(home, await self._find(home, realm_id, _NOT_LISTED))
        if isinstance(listing, Setback):
            raise self._error(listing, _NOT_LISTED)
        return listing

    async def _with_ids(self, plan: PinPlan) -> PinPlan:
        """The home, the target and its neighbour may each be a Strand, given by name."""
        names = Names(self._call)
        if plan.home and not is_id(plan.home):
            home, realm_id = await names.strand(plan.home, plan.realm_id)
            plan = replace(plan, home=home, realm_id=realm_id)
        target_ref, before, after = [
            typed and await names.target(typed) for typed in (plan.target_ref, plan.before, plan.after)
        ]
        return replace(plan, target_ref=target_ref, before=before, after=after)

    async def _own_strand(self, target_ref: str) -> str:
        if kind_of(target_ref) != "message":
            raise BadInput("Only a message has a Strand of its own", f"say where with {argument('in')} HOME")
        if isinstance(strand_id := await strand_of_message(self._session, target_ref), Setback):
            raise self._error(strand_id, _NOT_SCHEDULED)
        if strand_id is None:
            raise BadInput(
                f"The Station shows {self._holder.name} no such message (not_found)",
                f"check the id, or say where with {argument('in')} HOME",
            )
        return strand_id

    async def _find(self, home: str, realm_id: str | None, consequence: str) -> Scope:
        if isinstance(scope := await self._homes.scope(home, realm_id), Setback):
            raise self._error(scope, consequence)
        # Finding a Strand proves that it is there, but a Realm or Circle has so far been taken on trust.
        if kind_of(home) != "strand" and isinstance(
            seen := await self._homes.visible_streams(scope), Setback
        ):
            raise self._error(seen, consequence)
        return scope

    def _error(self, setback: Setback, consequence: str) -> SendlaterError:
        if setback.reason in (NO_SUCH_HOME.reason, STRAND_UNRESOLVED.reason):
            return BadInput(
                f"No Realm that {self._holder.name} has joined shows that home",
                f"check the id, or name its Realm with {argument('realm')}",
            )
        if setback is DIRECT_CONVERSATION:
            return no_pins_in_direct_conversations()
        return station_error(self._session.link.url, setback, consequence)


def no_pins_in_direct_conversations() -> BadInput:
    return BadInput(
        "That Strand is a direct conversation, where nobody has the authority to pin (unsupported_scope)",
        "do without the pin",
    )


def _check(plan: PinPlan) -> None:
    _check_id(plan.target_ref, TARGET_KINDS, "TARGET")
    _check_id(plan.home or None, HOME_KINDS, argument("in"))
    _check_id(plan.before, TARGET_KINDS, argument("before"))
    _check_id(plan.after, TARGET_KINDS, argument("after"))
    check_typed_id(plan.realm_id, "realm", argument("realm"))
    for option, rank in ((argument("rank"), plan.rank), (argument("expected_rank"), plan.expected_rank)):
        try:
            if rank is not None:
                check_rank(rank)
        except ProtocolError as error:
            raise BadInput(f"The value of {option} is malformed: {error}") from None
    places = sum(map(bool, (plan.rank, plan.first, plan.before, plan.after)))
    if places > 1 or (plan.action is PinAction.REORDER and not places):
        raise BadInput(
            "A pin has one place",
            f"give one of {argument('first')}, {argument('before')}, {argument('after')} and {argument('rank')}",
        )
    if plan.target_ref in (plan.before, plan.after):
        raise BadInput("A pin cannot be its own neighbour", "name another pinned target")


def _check_id(value: str | None, kinds: tuple[str, ...], given_as: str) -> None:
    try:
        if value is not None:
            check_id_among(value, kinds)
    except ProtocolError as error:
        raise BadInput(f"The id given as {given_as} is malformed: {error}") from None


def failure_of(pin: DeliveryView) -> SendlaterError | None:
    if not pin.state.is_final or pin.state is State.SENT:
        return None
    if pin.reason not in _FAILURES:
        return SendlaterError(
            f"{pin.id} ended as {pin.state} ({pin.reason})", f"{command('show')} has the details"
        )
    error, cause, way_out = _FAILURES[pin.reason]
    return error(f"{pin.id} failed, because {cause} ({pin.reason})", way_out)
