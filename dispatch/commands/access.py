"""Who may call which command with a token. What is not named here, no token may call."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from dispatch.commands.call import Caller
from dispatch.errors import Forbidden
from dispatch.model.deliveries import DeliveryView
from dispatch.model.events import EventPage
from dispatch.model.holders import Holder, HolderView
from dispatch.model.series import Series
from dispatch.model.tokens import Role


class Rule(NamedTuple):
    roles: tuple[Role, ...]
    writes: bool

    def check(self, role: Role, read_only: bool) -> None:
        if role not in self.roles:
            needed = "a holder's token" if Role.HOLDER in self.roles else "an operator's token"
            raise Forbidden(f"That needs {needed if self.roles else 'the command line'}")
        if self.writes and read_only:
            raise Forbidden("This token is read-only", "use one that may write", code="read_only")


HOLDERS, OPERATORS, BOTH = (Role.HOLDER,), (Role.OPERATOR,), (Role.HOLDER, Role.OPERATOR)

# Nothing that is open to operators may return a text, a title or a note, or quote one in an error.
_COMMANDS = {
    Rule(BOTH, writes=False): """
        all_series attempts deliveries find find_series get holder_view holders lookup lookup_series
        history now pins_of superseded zone
        events find_subscription subscriptions
    """,
    Rule(BOTH, writes=True): """
        abandon cancel retry
        add_subscription remove_subscription resume_subscription rotate_subscription
    """,
    Rule(HOLDERS, writes=False): """
        agenda directory find_by_key holder holder_by_id pin_plan reveal reveal_all reveal_all_series
        reveal_series strands whereabouts
    """,
    Rule(HOLDERS, writes=True): """
        edit remind remind_series send send_now send_series set_channel snooze test_channel
        edit_series pause_series resume_series skip_occurrences stop_series unskip_occurrences
    """,
    Rule(OPERATORS, writes=False): "activity audit forecast pauses preview_bulk select_bulk stations vitals",
    Rule(OPERATORS, writes=True): "apply_bulk pause pause_holder resume resume_holder",
}
RULES = {name: rule for rule, names in _COMMANDS.items() for name in names.split()}
_LOCAL_ONLY = Rule((), writes=True)


class Guard:
    """Stands between a token and the commands.

    The look-ups find only what is in a caller's scope. Should one fail to, nothing of another holder gets in or out.
    """

    def __init__(self, commands: object, caller: Caller) -> None:
        self.__commands = commands
        self.__caller = caller

    def __getattr__(self, name: str) -> Callable[..., Awaitable[Any]]:
        async def guarded(*arguments: object, **options: object) -> Any:
            RULES.get(name, _LOCAL_ONLY).check(self.__caller.role, self.__caller.read_only)
            self.__check_scope([*arguments, *options.values()])
            answer = await getattr(self.__commands, name)(*arguments, **options)
            self.__check_scope(answer)
            return answer

        return guarded

    def __check_scope(self, value: object) -> None:
        if self.__caller.role is not Role.HOLDER:
            return
        if isinstance(value, list | tuple):
            for each in value:
                self.__check_scope(each)
        elif isinstance(value, Holder | HolderView):
            self.__caller.check_scope(value.id)
        elif isinstance(value, DeliveryView | Series):
            self.__caller.check_scope(value.holder_id)
        elif isinstance(value, EventPage):
            self.__check_scope([event.delivery for event in value.events])
