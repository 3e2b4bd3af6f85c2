"""One command for one holder, and the audit of those that change something."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import TypeVar

from dispatch.account.writer import Writer
from dispatch.errors import BadInput, NotFound, SendlaterError, StoreUnavailable, WriteUnknown, command
from dispatch.model.allowance import Priority
from dispatch.model.holders import Holder, HolderView
from dispatch.model.policy import Policy
from dispatch.model.tokens import Role, Token
from dispatch.ports.audit import AuditStore
from dispatch.ports.calls import call_store
from dispatch.runtime.services import Services
from dispatch.station.rations import Ration

T = TypeVar("T")

# Takes a sentence that may name arguments and commands, as an error's message does.
Warn = Callable[[str], None]


@dataclass(frozen=True, slots=True)
class Caller:
    # Who the audit says it was.
    actor: str
    warn: Warn
    # When it connected. What was learnt of a Strand before then is not relied on.
    since: int = 0
    # Without one, the caller has the database and the master key.
    token: Token | None = None

    @property
    def role(self) -> Role:
        return self.token.role if self.token else Role.LOCAL

    @property
    def read_only(self) -> bool:
        return self.token is not None and self.token.read_only

    @property
    def holder_id(self) -> int | None:
        """Of the one holder that exists for this caller, if it is confined to one."""
        return self.token.holder_id if self.token else None

    def check_scope(self, holder_id: int) -> None:
        if self.holder_id not in (None, holder_id):
            raise NotFound("There is no such thing")


class Call:
    def __init__(
        self, services: Services, caller: Caller, holder: Holder, priority: Priority = Priority.COMMAND
    ) -> None:
        self.services = services
        self.store = services.store
        self.clock = services.clock
        self.actor = caller.actor
        self.warn = caller.warn
        self.caller_since = caller.since
        self.holder = holder
        self.role = caller.role
        # A person at the command line may go ahead of deliveries. Tokens may come in floods, and so may not.
        self.writer = Writer(services, holder, max(priority, Priority.UPKEEP) if caller.token else priority)
        if caller.token:
            self.writer.session.ration = Ration(self.writer.session.link.rations, holder.id)
        # Set after a write to the store that a failure would leave behind. The writer notes those to the Station.
        self.has_written = False

    def turn_to_look_up(self) -> AbstractAsyncContextManager[None]:
        ration = self.writer.session.ration
        return ration.turn_to_look_up() if ration else nullcontext()

    def note_due(self, due_at: int) -> None:
        """Before a message is written with this time, so that a token pays for sending it soon."""
        if ration := self.writer.session.ration:
            ration.due_at = due_at

    def warn_if_paused(self) -> None:
        if self.holder.is_paused:
            self.warn(f"{self.holder.name} is paused, so it waits until the holder is resumed.")

    async def audited(
        self,
        name: str,
        work: Callable[[], Awaitable[T]],
        delivery_id: str | None = None,
        writes_plans: bool = True,
    ) -> T:
        """If `work` returns a string, that is the id which the audit records."""
        if writes_plans:
            check_may_write_plans(self.services.policy)
        row = await call_store(self.store.begin_audit, self.holder.id, self.actor, name, delivery_id)
        try:
            answer = await work()
        except (WriteUnknown, StoreUnavailable) as error:
            error.code, error.delivery_id = WriteUnknown.code, error.delivery_id or delivery_id
            raise
        except SendlaterError:
            if not (self.has_written or self.writer.has_written):
                await call_store(self.store.withdraw_audit, self.holder.id, row)
            raise
        new_id = answer if isinstance(answer, str) else None
        with after_success(name, new_id or delivery_id):
            await call_store(self.store.confirm_audit, self.holder.id, row, new_id)
        return answer


def check_may_write_plans(policy: Policy) -> None:
    if policy.relay_only:
        raise BadInput(
            "SENDLATER_RELAY_ONLY forbids writing plans here",
            "use one of the holder's own apps",
            code="relay_only",
        )


@asynccontextmanager
async def administering(
    store: AuditStore,
    caller: Caller,
    name: str,
    holder: HolderView | None = None,
    *,
    detail: str | None = None,
    outlives_holder: bool = False,
) -> AsyncIterator[None]:
    """Audits a command that is about a holder or the fleet, and no one plan. Bad input leaves no entry."""
    holder_id = holder.id if holder and not outlives_holder else None
    kept_name = holder.name if holder and outlives_holder else None
    row = await call_store(store.begin_admin_audit, holder_id, caller.actor, name, kept_name, detail)
    try:
        yield
    except BadInput:
        await call_store(store.withdraw_audit, holder_id, row)
        raise
    with after_success(name, None):
        await call_store(store.confirm_audit, holder_id, row, None)


@contextmanager
def after_success(name: str, delivery_id: str | None) -> Iterator[None]:
    """For what follows a command's last write. Whoever took a failure there for the command's would repeat it."""
    try:
        yield
    except StoreUnavailable:
        raise WriteUnknown(
            f"The {name} took effect, but then the database stopped answering",
            f"do not repeat it, and see {command('list')} once the database is back",
            delivery_id=delivery_id,
        ) from None
