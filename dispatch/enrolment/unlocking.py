"""Getting the account secret: the holder types the words, and then vouches for what the secret opens.

Anyone can seal an envelope to the Recovery Key's public half, so a Station could supply a secret of its own.
What it cannot supply is an entry with a text that the holder wrote.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from dispatch.enrolment.envelopes import account_secret
from dispatch.enrolment.person import Person
from dispatch.enrolment.record import Record
from dispatch.enrolment.recovery_key import WrongWords, backup_key_pair, normalise
from dispatch.enrolment.requests import AGAIN, Caller, Credentials, reading
from dispatch.errors import SendlaterError
from dispatch.model.entries import is_mirrored, parse_value
from dispatch.protocol import canonical
from dispatch.protocol.account_data import UNKNOWN_SECRET, decrypt_value
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.encoding import b64u, from_b64u
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.hlc import Hlc
from dispatch.protocol.plans import Plan
from dispatch.protocol.reminders import Reminder
from dispatch.station.link import Operation
from dispatch.station.transport import MIB

_LIST = Operation("list your entries", "ak.self.account_data.read.list.v1", "GET", 16 * MIB)
_TRIES = 3
_SHOWN_CHARACTERS = 200


@dataclass(frozen=True, slots=True)
class _Sample:
    written: Hlc
    kind: str
    text: str = field(repr=False)


def open_with_typed_words(person: Person, envelope: JsonObject) -> tuple[str, str]:
    """Returns the account secret, and the public key that the words yield."""
    person.tell("Your Recovery Key opens the backup. It is used here, once, and is neither stored nor sent.")
    for tries_left in reversed(range(_TRIES)):
        try:
            words = normalise(person.ask_recovery_key())
            return _secret_in(envelope, words), b64u(backup_key_pair(words).public_key.to_public_bytes())
        except WrongWords as mistake:
            last_mistake = str(mistake)
            if tries_left:
                person.tell(f"{mistake}. Try again.")
    raise WrongWords(
        f"{last_mistake}; find the words that your app gave you and {AGAIN}, with no new pairing."
    )


def have_recognised(caller: Caller, person: Person, record: Record, grant: Credentials, secret: str) -> None:
    """Returns only once the holder knows an entry that `secret` opens."""
    while True:
        with reading("The list of your entries"):
            listed = caller.call(_LIST, f"{record.station.url}/_arkret/self/account_data", None, grant)
            entries = {
                item["account_data_key"]: item.get("content") for item in listed["account_data_entries"]
            }
            entries = {key: content for key, content in entries.items() if is_mirrored(key)}
        samples = [sample for key in entries if (sample := _sample(record, secret, key, entries[key]))]
        if latest := max(samples, key=lambda sample: sample.written, default=None):
            person.tell(f"The secret from the backup opens this {latest.kind}:\n")
            person.tell(f"  {latest.text[:_SHOWN_CHARACTERS]!r}\n")
            if person.confirm("Did you write that?"):
                break
        else:
            person.tell("The secret from the backup opens no scheduled message, so it cannot be checked yet.")
        person.tell(
            "In your app, schedule a message with a text that nobody could guess. You can cancel it later."
        )
        if not person.confirm("Have you done so, and shall sendlater look again?"):
            raise SendlaterError(
                "The secret opened nothing that you recognise, and was not kept",
                "schedule a message in your app "
                f"and {AGAIN}, and if that message is not shown, tell the operator",
            )
    known = [secret, *record.secrets]
    if shut := sum(_lacks_secret(record, known, key, content) for key, content in entries.items()):
        person.tell(
            f"Entries under an earlier secret, which sendlater cannot read until you save them again: {shut}."
        )


def _secret_in(envelope: JsonObject, words: str) -> str:
    with reading("The key backup"):
        try:
            return account_secret(envelope, words)
        except ProtocolError as error:
            raise SendlaterError(
                f"The key backup cannot be opened, since {error}", f"back up again in your app, and {AGAIN}"
            ) from None


def _decrypt(record: Record, secrets: Sequence[str], key: str, content: object) -> bytes:
    return decrypt_value(content, [from_b64u(secret, "a secret") for secret in secrets], record.account, key)


def _sample(record: Record, secret: str, key: str, content: object) -> _Sample | None:
    try:
        value = parse_value(key, canonical.decode(_decrypt(record, [secret], key, content)))
    except ProtocolError:
        return None
    if isinstance(value, Reminder) and value.note:
        return _Sample(value.updated_hlc, "reminder", value.note)
    if (
        isinstance(value, Plan)
        and isinstance(content := value.payload.get("content"), dict)
        and content.get("body")
    ):
        return _Sample(value.updated_hlc, "scheduled message", str(content["body"]))
    return None


def _lacks_secret(record: Record, secrets: Sequence[str], key: str, content: object) -> bool:
    try:
        _decrypt(record, secrets, key, content)
    except ProtocolError as error:
        return error.code == UNKNOWN_SECRET
    return False
