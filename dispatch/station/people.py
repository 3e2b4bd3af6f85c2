"""Who is in a Realm or Circle, and what they are called. No one operation answers both."""

import unicodedata
from collections.abc import Sequence

from dispatch.model.outcomes import Setback
from dispatch.model.people import Person
from dispatch.protocol import canonical
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.events import Scope
from dispatch.protocol.ids import AccountId, check_did_core
from dispatch.station.answers import MALFORMED
from dispatch.station.link import Operation
from dispatch.station.room import in_hand
from dispatch.station.session import Session
from dispatch.station.slices import walk
from dispatch.station.transport import MIB, Reply

_READ_REALM = Operation("read_realm", "ak.self.realm.resource.get.v1", "GET", 9 * MIB)
_READ_CIRCLE = Operation("read_circle", "ak.self.circle.resource.get.v1", "GET", 9 * MIB)
_PROFILES = Operation("profiles", "ak.self.actor_profile.read.resolve.v1", "POST")
PROFILES_PER_REQUEST = 64
_LONGEST_NAME = 200


async def members(session: Session, scope: Scope) -> list[AccountId] | Setback:
    operation, path = (
        (_READ_CIRCLE, f"/_arkret/self/circles/{scope.circle_id}")
        if scope.circle_id
        else (_READ_REALM, f"/_arkret/self/realms/{scope.realm_id}")
    )
    async with in_hand(session.call(operation, path)) as reply:
        if not (isinstance(reply, Reply) and reply.status == 200):
            return session.refusal(reply)
        try:
            actors = reply.json()["member_ids"]
            return list({account: None async for account in walk(map(_account_of, actors)) if account})
        except (KeyError, TypeError, ProtocolError):
            return MALFORMED


async def profiles(session: Session, realm_id: str, accounts: Sequence[AccountId]) -> list[Person] | Setback:
    """One person for each account, in order, without a name where the Station has none."""
    people = {account: Person(account) for account in accounts}
    for start in range(0, len(accounts), PROFILES_PER_REQUEST):
        actors = [account.as_actor() for account in accounts[start : start + PROFILES_PER_REQUEST]]
        body = canonical.encode({"actor_ids": actors, "realm_id": realm_id})
        async with in_hand(session.call(_PROFILES, "/_arkret/self/actor-profiles/query", body)) as reply:
            if not (isinstance(reply, Reply) and reply.status == 200):
                return session.refusal(reply)
            try:
                for row in reply.json()["profiles"][:PROFILES_PER_REQUEST]:
                    if (account := _account_of(row["actor_id"])) and account in people:
                        profile = row["actor_profile"]
                        names = _name(profile.get("display_name")), _name(profile.get("handle"))
                        people[account] = Person(account, *names)
            except (AttributeError, KeyError, TypeError, ProtocolError):
                return MALFORMED
    return list(people.values())


def _account_of(actor: JsonObject) -> AccountId | None:
    """None for a bot or a service."""
    if actor["kind"] != "account":
        return None
    account = actor["account_id"]
    return AccountId(check_did_core(account["principal_id"]), check_did_core(account["station_id"]))


def _name(value: object) -> str | None:
    """A name goes into the mention, so one that could spoil the message is left out."""
    if not isinstance(value, str) or len(value) > _LONGEST_NAME:
        return None
    is_clean = not any(unicodedata.category(c) in ("Cc", "Cs") or c == "\ufeff" for c in value)
    return unicodedata.normalize("NFC", value) if is_clean and value.strip() else None
