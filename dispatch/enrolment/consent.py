"""Asking whether sendlater may join the holder's encrypted conversations, and checking that it could then send."""

from dispatch.enrolment.person import Person
from dispatch.enrolment.record import Record
from dispatch.enrolment.requests import Caller, CallFailed, Credentials
from dispatch.errors import SendlaterError, argument
from dispatch.protocol.encoding import from_b64u
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.root_backups import choose_recipient
from dispatch.station.link import Operation

_TERMS = """\
You are also letting sendlater into your end-to-end encrypted conversations.

Your app will add it to your direct conversations, and to the encrypted Realms that you own or may manage keys in.
That means all of them, and not only those where you schedule a message.
sendlater only sends. But whoever runs it, or steals its keys, can then:
  - read everything that anyone writes there from now on, and what other people write to you too;
  - send messages there as you.
The other people in those conversations are not asked.
sendlater's encryption code is its own, and has not been audited.
It gets the public half of your Recovery Key, which opens nothing.
This lasts until you revoke the device in an Arkret app, and your app has removed it from each conversation.
"""
_WITHDRAWAL = """\
Once the new bundle is added, sendlater erases its keys to your encrypted conversations and stops sending there.
To let it in again later, you will have to pair a new device.
To be sure that no copy of those keys works any more, revoke the device in an Arkret app instead.
"""
_POLICY = Operation("read your recovery policy", "ak.root.identity.recovery_policy.resource.get.v1", "GET")


def agree_to_change(person: Person, had_agreed: bool, agrees: bool) -> None:
    if agrees and not had_agreed:
        person.tell(_TERMS)
        if not person.confirm("Let sendlater into your encrypted conversations?"):
            raise SendlaterError(
                "Nothing was changed", f"to go on without them, leave out {argument('encrypted')}"
            )
    elif had_agreed and not agrees:
        person.tell(_WITHDRAWAL)
        if not person.confirm("Stop sending to your encrypted conversations?"):
            raise SendlaterError("Nothing was changed")


def warn_unless_recoverable(caller: Caller, person: Person, record: Record, grant: Credentials) -> None:
    """A Station takes an encrypted message only once its key is backed up to the account's Recovery Key."""
    url = f"{record.station.url}/_arkret/root/identity/recovery-policy"
    try:
        policy = caller.call(_POLICY, url, None, grant)
        choose_recipient(
            policy, from_b64u(record.recovery_public_key, "the recovery public key"), caller.now()
        )
    except CallFailed as failure:
        person.tell(f"Warning: your recovery policy could not be checked ({failure.reason}).")
    except ProtocolError as error:
        person.tell(
            f"Warning: nothing can be sent to encrypted conversations yet, since {error}. "
            "Set up account recovery in your app with this Recovery Key."
        )
