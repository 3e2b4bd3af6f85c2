"""Direct conversations: how a contact names one, and what an Event there must cite."""

from dataclasses import dataclass

from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.ids import AccountId, check_did_core, check_token_id

# This refusal of an Event hides its cause, which may be no more than a stale epoch.
PARTICIPANT_DENIED = "direct_conversation_participant_authority_denied"


@dataclass(frozen=True, slots=True)
class Conversation:
    realm_id: str
    strand_id: str
    binding_ref: str
    is_open: bool


@dataclass(frozen=True, slots=True)
class Contact:
    # None for an Agent that has no account.
    account: AccountId | None
    conversation: Conversation | None

    @classmethod
    def parse(cls, row: JsonObject) -> "Contact":
        try:
            peer, direct = row["peer"], row.get("direct_conversation")
            named = peer.get("account_id") or peer["actor_id"].get("account_id")
            return cls(_account(named) if named else None, _conversation(direct) if direct else None)
        except (AttributeError, KeyError, TypeError):
            raise ProtocolError("a contact is malformed") from None


def citing_binding(unsigned: JsonObject, binding_ref: str) -> JsonObject:
    return {
        **unsigned,
        "authorization_ref": "ak.authority.direct_conversation_participant.v1",
        "semantic_refs": [{"critical": True, "id": binding_ref, "role": "direct_conversation_binding"}],
    }


def _account(named: JsonObject) -> AccountId:
    return AccountId(check_did_core(named["principal_id"]), check_did_core(named["station_id"]))


def _conversation(direct: JsonObject) -> Conversation:
    return Conversation(
        check_token_id(direct["realm_id"], "realm"),
        check_token_id(direct["main_strand_id"], "strand"),
        check_token_id(direct["binding_event_ref"], "event"),
        direct["state"] == "found",
    )
