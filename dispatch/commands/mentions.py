"""From the people that a command names to members of the message's scope."""

from collections.abc import Sequence

from dispatch.commands.call import Call
from dispatch.errors import BadInput, argument
from dispatch.model.directory import is_id
from dispatch.model.outcomes import Setback
from dispatch.model.people import Person, find_person
from dispatch.protocol.events import Scope
from dispatch.protocol.ids import AccountId
from dispatch.station.people import PROFILES_PER_REQUEST, members, profiles

MOST_MENTIONS = 50
MOST_NAMED_MEMBERS = 16 * PROFILES_PER_REQUEST
_NOT_FOUND = "the people to mention cannot be found"


async def members_of(call: Call, scope: Scope) -> list[AccountId]:
    if isinstance(found := await members(call.writer.session, scope), Setback):
        raise call.writer.error(found, _NOT_FOUND)
    return found


async def find_mentioned(call: Call, scope: Scope, typed: Sequence[str]) -> tuple[Person, ...]:
    """Only members, since a Station refuses the whole message if it mentions anybody else."""
    if len(typed) > MOST_MENTIONS:
        raise BadInput(
            f"A message mentions at most {MOST_MENTIONS} people", f"give {argument('mention')} fewer"
        )
    accounts = await members_of(call, scope)
    if len(accounts) > MOST_NAMED_MEMBERS:
        if not all(map(is_id, typed)):
            raise BadInput(
                f"That conversation has more than the {MOST_NAMED_MEMBERS:,} members whose names are looked up",
                f"give {argument('mention')} a principal id",
            )
        accounts = [account for account in accounts if account.principal_id in typed]
    if isinstance(people := await profiles(call.writer.session, scope.realm_id, accounts), Setback):
        raise call.writer.error(people, _NOT_FOUND)
    return tuple(dict.fromkeys(find_person(people, name) for name in typed))
