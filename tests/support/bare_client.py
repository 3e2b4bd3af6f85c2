"""A small client that works from a bundle alone and can get any one thing wrong.

It encodes with `rfc8785` and signs with `cryptography`, neither of which the sandbox uses.
"""

import base64
import hashlib
import http.client
import json
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

import rfc8785
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from uuid6 import uuid7

from sandbox import Holder

Json = dict[str, Any]
jcs = rfc8785.dumps

SUBMIT = "ak.self.events.command.submit.v1"
EVENTS = "/_arkret/self/events"
ENTRY_OPERATIONS = {"GET": "get", "PUT": "replace", "DELETE": "delete"}


def b64(raw: bytes) -> str:
    return base64.urlsafe_b64encode(raw).decode().rstrip("=")


def private_key(seed: str) -> Ed25519PrivateKey:
    return Ed25519PrivateKey.from_private_bytes(base64.urlsafe_b64decode(seed + "="))


def sha(raw: bytes) -> bytes:
    return hashlib.sha256(raw).digest()


def digest(raw: bytes) -> str:
    return "sha256:" + sha(raw).hex()


def stamp(ahead: float = 0) -> str:
    return datetime.fromtimestamp(time.time() + ahead, UTC).strftime("%Y-%m-%dT%H:%M:%S.%f")[:-3] + "Z"


def changed(base: Json, changes: Json | None) -> Json:
    """`base` with `changes` applied, where None removes a member."""
    return {name: value for name, value in (base | (changes or {})).items() if value is not None}


def until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 5
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.005)


@dataclass(frozen=True)
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self) -> Any:
        return json.loads(self.body)

    @property
    def problem(self) -> tuple[int, str]:
        assert self.headers["Content-Type"] == "application/problem+json", self.body
        return self.status, self.json["type"].removeprefix("https://arkret.org/problems/")

    @property
    def frames(self) -> list[Json]:
        assert self.headers["Content-Type"] == "application/x-ndjson", self.body
        return [json.loads(line) for line in self.body.splitlines()]


def send(url: str, method: str, headers: Json, body: bytes | None = None, timeout: float = 10) -> Answer:
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc, timeout=timeout)
    try:
        connection.request(method, parts._replace(scheme="", netloc="").geturl(), body, headers)
        response = connection.getresponse()
        return Answer(response.status, response.headers, response.read())
    finally:
        connection.close()


class Client:
    def __init__(self, holder: Holder, bundle: Json | None = None) -> None:
        self.holder = holder
        self.timeout = 10.0
        self.bundle = bundle or holder.bundle
        self.url = self.bundle["station_url"]
        self.grant = self.bundle["grant"]
        self.actor_id = {"kind": "account", "account_id": self.bundle["account_id"]}
        self.method = f"{self.bundle['did']}#{self.bundle['device_id']}"
        self.device_key = private_key(self.bundle["device_key"])
        self.dpop_key = private_key(self.bundle["dpop_key"])

    @property
    def jwk(self) -> Json:
        return {"crv": "Ed25519", "kty": "OKP", "x": b64(self.dpop_key.public_key().public_bytes_raw())}

    def dpop(self, method: str, path: str, claims: Json | None = None, header: Json | None = None) -> str:
        usual = {
            "ath": b64(sha(self.grant["session_grant"].encode())),
            "htm": method,
            "htu": self.url + path,
            "iat": int(time.time()),
            "jti": secrets.token_hex(8),
        }
        head = changed({"alg": "Ed25519", "jwk": self.jwk, "typ": "dpop+jwt"}, header)
        signed = f"{b64(jcs(head))}.{b64(jcs(changed(usual, claims)))}"
        return f"{signed}.{b64(self.dpop_key.sign(signed.encode()))}"

    def call(
        self,
        method: str,
        path: str,
        operation: str,
        body: Any = None,
        headers: Json | None = None,
        **query: str,
    ) -> Answer:
        usual = {
            "Arkret-Operation": operation,
            "Authorization": f"DPoP {self.grant['session_grant']}",
            "DPoP": self.dpop(method, path),
            "Content-Type": "application/json",
        }
        raw = body if body is None or isinstance(body, bytes) else jcs(body)
        return send(
            f"{self.url}{path}?{urlencode(query)}", method, changed(usual, headers), raw, self.timeout
        )

    def sign(self, unsigned: Json, alg: str = "Ed25519", **proof_changes: Any) -> Json:
        hashed = jcs(unsigned)
        proof = {
            "verification_method": self.method,
            "event_digest": digest(hashed),
            "created_at": unsigned.get("created_at"),
        } | proof_changes
        binding = {"context": "ak.event_proof.v1", "actor_id": unsigned["actor_id"], **proof}
        head = b64(jcs({"alg": alg}))
        signature = b64(self.device_key.sign(f"{head}.{b64(jcs(binding))}".encode()))
        return unsigned | {
            "event_id": "ak:event:" + b64(b"\x01" + sha(hashed)),
            "producer_proof": {"kind": "detached_jws", "jws": f"{head}..{signature}", **proof},
        }

    def unsigned(self, text: str = "hello", payload: Json | None = None, **changes: Any) -> Json:
        realm_id = changes.get("realm_id", self.holder.realm_id)
        usual = {
            "strand_id": self.holder.strand_id,
            "track_name": "discussion",
            "content": {"kind": "ak.content.text", "body": text, "format": "plain"},
        }
        envelope = {
            "kind": "ak.message.create",
            "realm_id": realm_id,
            "scope_ref": {"kind": "realm", "realm_id": realm_id},
            "actor_id": self.actor_id,
            "created_at": stamp(),
            "payload": changed(usual, payload),
        }
        return changed(envelope, changes)

    def message(self, text: str = "hello", payload: Json | None = None, **changes: Any) -> Json:
        return self.sign(self.unsigned(text, payload, **changes))

    def submit(self, event: Json | None = None, headers: Json | None = None) -> Answer:
        return self.call("POST", EVENTS, SUBMIT, {"event": event or self.message()}, headers)

    def describe(self) -> Answer:
        return send(self.url + "/_arkret/describe", "GET", {"Arkret-Operation": "ak.server.read.describe.v1"})

    def read_event(self, event_id: str) -> Answer:
        path = f"/_arkret/self/committed-events/{event_id}"
        return self.call("GET", path, "ak.self.committed_event.resource.get.v1")

    def snapshot(self, realm_id: str) -> Answer:
        operation = "ak.self.realm_state_snapshot.read.manifest_head.v1"
        return self.call("GET", "/_arkret/self/realm-state-snapshot/head", operation, realm_id=realm_id)

    def strands(self, realm_id: str, **query: Any) -> Answer:
        return self.call(
            "GET", f"/_arkret/self/realms/{realm_id}/strands", "ak.self.strand.read.list.v1", **query
        )

    def streams(self, realm_id: str, **query: Any) -> Answer:
        path = f"/_arkret/self/realms/{realm_id}/streams"
        return self.call("GET", path, "ak.self.realm.read.streams.v1", **query)

    def principal(self, account_id: Json | None = None) -> Answer:
        body = {"request_id": f"ak:request:{uuid7()}", "account_id": account_id or self.bundle["account_id"]}
        operation = "ak.self.current_principal.read.resolve.v1"
        return self.call("POST", "/_arkret/self/account/current-principal", operation, body)

    def entries(self) -> Answer:
        return self.call("GET", "/_arkret/self/account_data", "ak.self.account_data.read.list.v1")

    def entry(self, method: str, key: str, event: Json | None = None, bare: bool = False) -> Answer:
        operation = f"ak.self.account_data.resource.{ENTRY_OPERATIONS[method]}.v1"
        body = event and {"set_event": event if bare else {"event": event}}
        return self.call(method, f"/_arkret/self/account_data/{quote(key, safe='')}", operation, body)

    def sealed(self, key: str, size: int = 32) -> Json:
        """An encrypted value as far as a Station can tell."""
        common = {"schema": "ak.schema.account_data_encrypted_value.v1", "version": "1.0"}
        return common | {
            "aead_profile": "ak.aead.xchacha20_poly1305.v1",
            "key_ref": digest(b""),
            "nonce": b64(secrets.token_bytes(24)),
            "ciphertext": b64(secrets.token_bytes(size)),
            "aad": {**common, "actor_id": self.actor_id, "account_data_key": key},
        }

    def set_event(self, key: str, revision: Any, payload: Json | None = None, **changes: Any) -> Json:
        realm_id = changes.get("realm_id") or self.principal().json["principal_control_realm_id"]
        usual = {"key": key, "expected_server_revision": revision, "encrypted_payload": self.sealed(key)}
        envelope = self.unsigned(kind="ak.account_data.set", realm_id=realm_id)
        return self.sign(envelope | {"payload": changed(usual, payload)} | changes)

    def tombstone(self, key: str, revision: int | None) -> Json:
        return self.set_event(key, revision, {"encrypted_payload": None, "tombstone": True})

    def poll(self, **query: Any) -> Answer:
        path, operation = "/_arkret/self/account/subscribe", "ak.self.account.stream.subscribe.v1"
        return self.call("GET", path, operation, **{"catchup": "true", **query})


def scope_of(client, strand_id):
    return client.read_event(strand_id.replace(":strand:", ":event:")).json["commit"]["stream_ref"]


def pin(client, action, target, home=None, scope=None, realm_id=None, **members):
    home = home or client.holder.strand_id
    payload = {"pin_scope": {"kind": home.split(":")[1], "id": home}, "target_ref": target}
    where = {"realm_id": realm_id or client.holder.realm_id} | ({"scope_ref": scope} if scope else {})
    unsigned = client.unsigned(kind=f"ak.pin.{action}", **where)
    return client.submit(client.sign(unsigned | {"payload": changed(payload, members)}))


def scan(client, stream, **members):
    body = {"realm_id": stream["realm_id"], "stream_ref": stream, "limit": 2, **members}
    return client.call("POST", "/_arkret/self/streams/scan", "ak.self.committed_event.read.scan.v1", body)


def rows(client: Client, realm_id: str, kind: str) -> list[Json]:
    entries = client.snapshot(realm_id).json["current_state_entries"]
    return [row["value"] for row in entries if row["selector"]["kind"] == kind]
