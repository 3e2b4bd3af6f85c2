"""Fetching the envelope that holds the account secret from key backup."""

import secrets
from urllib.parse import quote

from dispatch.enrolment.envelopes import ACCOUNT_SECRET, METHODS
from dispatch.enrolment.record import Record
from dispatch.enrolment.requests import AGAIN, Caller, CallFailed, Credentials, reading
from dispatch.errors import SendlaterError
from dispatch.model.addresses import http_url
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.events import Signer
from dispatch.protocol.key_backups import sequence_member, unlock_proof
from dispatch.station.link import Operation
from dispatch.station.transport import MIB

_LIST = Operation("list key backups", "ak.self.keys.backups.read.list.v1", "GET")
_CHALLENGE = Operation("ask for key backup", "ak.self.keys.backups.command.issue_unlock_challenge.v1", "POST")
_UNLOCK = Operation("fetch key backup", "ak.self.keys.backups.command.unlock.v1", "POST", 16 * MIB)
_KIND = "secret_storage"
_MISSHAPEN = (400, 422)
_MOST_PAGES = 50
# Half of what an account may unlock in a day, so that its own apps can still restore.
_MOST_UNLOCKS = 32


def _may_hold_secret(row: JsonObject) -> bool:
    # An app appends an envelope for each epoch of encrypted history, which holds only that epoch's key.
    return (
        row["encryption"]["recipient_method"] in METHODS and row.get("backup_version") != "kb_content_roots"
    )


class KeyBackup:
    def __init__(self, caller: Caller, record: Record, grant: Credentials) -> None:
        self._caller = caller
        self._record = record
        self._grant = grant
        self._url = f"{record.station.url}/_arkret/self/keys/backups"
        self._proof_member: str | None = None

    def active_series(self) -> str | None:
        with reading("The list of key backups"):
            series = self._list({"limit": "1"})["active_series"][_KIND]
            return str(series["active_series_id"]) if series["state"] == "active" else None

    def envelope(self, series_id: str) -> JsonObject:
        """The list does not say what an envelope holds, so they are unlocked from the latest down."""
        with reading("The key backup"):
            rows = [row for row in self._rows(series_id) if _may_hold_secret(row)]
            rows.sort(key=lambda row: int(row[sequence_member(row)]), reverse=True)
            for row in rows[:_MOST_UNLOCKS]:
                envelope = self._unlock_in_either_dialect(row, series_id)
                named = (envelope["backup_id"], envelope["series_id"], envelope["actor_id"])
                if named != (row["backup_id"], series_id, self._record.account.as_actor()):
                    raise ValueError
                if any(item["item_kind"] == ACCOUNT_SECRET for item in envelope["contents"]):
                    return envelope
        raise SendlaterError(
            "Your key backup holds no account secret that a Recovery Key opens",
            f"back up again in your app, and {AGAIN}",
        )

    def _list(self, query: dict[str, str]) -> JsonObject:
        return self._caller.call(_LIST, self._url, None, self._grant, query)

    def _rows(self, series_id: str) -> list[JsonObject]:
        query, rows = {"series_id": series_id, "backup_kind": _KIND, "limit": "200"}, []
        for _ in range(_MOST_PAGES):
            page = self._list(query)
            rows += page["backups"]
            if not page.get("has_more"):
                return rows
            query["cursor"] = page["next_cursor"]
        raise ValueError

    def _unlock_in_either_dialect(self, row: JsonObject, series_id: str) -> JsonObject:
        if self._proof_member is not None:
            return self._unlock(row["backup_id"], series_id, self._proof_member)
        # The two renames landed separately, so one is only a hint of the other.
        likely, other = ("auth_data", "signature_proof")[:: 1 if "series_seq" in row else -1]
        try:
            return self._unlock(row["backup_id"], series_id, likely)
        except CallFailed as first:
            if first.status not in _MISSHAPEN and first.reason != "signature_invalid":
                raise
            try:
                return self._unlock(row["backup_id"], series_id, other)
            except CallFailed as second:
                raise (first if second.status in _MISSHAPEN else second) from None

    def _unlock(self, backup_id: str, series_id: str, proof_member: str) -> JsonObject:
        record, url = self._record, f"{self._url}/{quote(backup_id, safe='')}"
        request = {"request_id": secrets.token_urlsafe(24)}
        challenge = self._caller.call(_CHALLENGE, f"{url}/unlock-challenge", request, self._grant)
        expected = {
            "account_id": record.account.as_json(),
            "requesting_device_id": record.device.id,
            "backup_id": backup_id,
            "series_id": series_id,
            "service_id": record.station.service_id,
        }
        audiences = (
            record.station.url,
            str(http_url(record.station.url).origin()),
            record.station.service_id,
        )
        if challenge["audience"].rstrip("/") not in audiences or any(
            challenge[name] != value for name, value in expected.items()
        ):
            raise SendlaterError(
                "The Station's challenge is about another account, device or backup, and was not signed",
                "tell the operator",
            )
        proof = unlock_proof(
            challenge, Signer(record.verification_method, record.device.signing_key), proof_member
        )
        envelope = self._caller.call(_UNLOCK, f"{url}/unlock", {"proof": proof}, self._grant)
        self._proof_member = proof_member
        return envelope
