"""The Station's whole state, and who may use it."""

import secrets
import threading
import time

from nacl.signing import SigningKey, VerifyKey

from sandbox.state.accounts import Account, Device, Grant, GrantState
from sandbox.state.commits import Authority
from sandbox.state.gate import Gate
from sandbox.state.limits import RateLimiter
from sandbox.state.options import Dialect, Options
from sandbox.state.realms import Ledger
from sandbox.state.records import Push, Unreadable
from sandbox.wire import keys
from sandbox.wire.calls import Call
from sandbox.wire.dpop import DpopVerifier
from sandbox.wire.encoding import Json, b64, canonical, timestamp
from sandbox.wire.problems import Refusal
from sandbox.wire.shapes import content_id


def _new_authority(dialect: Dialect) -> Authority:
    method = f"did:webvh:z{secrets.token_hex(16)}:station.example#notary-key"
    return Authority(SigningKey.generate(), method, dialect)


class Station:
    """The server's thread and the callers' threads share this, each holding `lock` and never awaiting."""

    def __init__(self, url: str, options: Options, limiter: RateLimiter) -> None:
        self.lock = threading.RLock()
        self.url = url
        self.options = options
        self.issuer_id = "ak:did_core:webvh:z" + secrets.token_hex(16)
        self.described_as: Json = {}
        self.authority = _new_authority(options.dialect)
        self.other_authority = _new_authority(options.dialect)  # governs the foreign Realms
        self.service_id = self.authority.service_id
        self.ledger = Ledger()
        self.limiter = limiter
        self.cursor_key = secrets.token_bytes(32)
        self.accounts: dict[str, Account] = {}  # by name
        self.grants: dict[str, Grant] = {}  # by token
        self.push_targets: dict[str, Account] = {}
        self.push_services: dict[str, tuple[str, VerifyKey]] = {}  # service id and key, by key id
        self.pushes: dict[tuple[str, str], Push] = {}  # by service id and idempotency key
        self.unreadable: list[Unreadable] = []
        self.gate = Gate()
        self._dpop = DpopVerifier()

    def add_account(self, name: str) -> Account:
        if name in self.accounts:
            raise ValueError(f"the sandbox already has a holder named {name}")
        account = self.accounts[name] = Account(name, self.service_id)
        self.push_targets[account.push_target_id] = account
        return account

    def new_person(self, name: str, handle: str | None = None, foreign: bool = False) -> Account:
        """Someone for a holder to talk to, who never logs in."""
        return Account(name, self.governor(foreign).service_id, handle)

    def governor(self, foreign: bool) -> Authority:
        return self.other_authority if foreign else self.authority

    def home_of(self, account: Account) -> Authority:
        return self.governor(foreign=account.id["station_id"] != self.service_id)

    def signed(self, signer: Authority, domain: str, unsigned: Json) -> Json:
        """The object with the kind of signature that KeyPackages and rosters have."""
        signature = keys.sign(signer.key, f"{domain}\n".encode() + canonical(unsigned))
        proof = {
            "kid": signer.method,
            "signature_algorithm": "Ed25519",
            self.options.names.signature: signature,
        }
        return {**unsigned, "signature": proof}

    def signing_key_of(self, signer: Authority) -> Json:
        member = f"public_key_{self.options.names.suffix}"
        return {"verification_method": signer.method, member: b64(bytes(signer.key.verify_key))}

    def issue_grant(self, account: Account, device: Device, dpop_key: VerifyKey) -> Grant:
        token = secrets.token_urlsafe(32)
        if self.options.dialect is Dialect.A:
            claims = {"aud": self.service_id, "iss": self.issuer_id, "jti": token}
            signed = f"{b64(canonical({'alg': 'Ed25519', 'typ': 'JWT'}))}.{b64(canonical(claims))}"
            token = f"{signed}.{keys.sign(self.authority.key, signed.encode())}"
        expires_at = time.time() + self.options.grant_lifetime
        grant = Grant(
            content_id("session_grant", token.encode()), token, account, device, dpop_key, expires_at
        )
        if device.revoked:
            grant.state = GrantState.REVOKED
        self.grants[token] = grant
        account.grants.append(grant)
        return grant

    def grant_document(self, grant: Grant) -> Json:
        document = {
            "session_grant": grant.token,
            "session_grant_id": grant.id,
            "account_id": dict(grant.account.id),
            "device_id": grant.device.id,
            "audience_id": self.service_id,
            "expires_at": timestamp(grant.expires_at),
            "granted_scope": ["ak.self"],
            "session_public_key": canonical(keys.jwk(grant.dpop_key)).decode(),
        }
        return document if self.options.dialect is Dialect.A else {**document, "issuer_id": self.issuer_id}

    def proof_flaw(self, call: Call, key: VerifyKey, token: str | None) -> str | None:
        proofs = call.headers.getall("DPoP", [])
        if len(proofs) != 1:
            return "send exactly one DPoP header"
        # Judged at arrival, so that a request parked by a fault does not go stale.
        url = self.url + call.raw_path
        return self._dpop.flaw(proofs[0], key, token, call.method, url, call.received_at)

    def authenticate(self, call: Call) -> Grant:
        grant = self.grants.get(call.token or "")
        if grant is None:
            raise Refusal(401, "unauthenticated", "send a known grant as Authorization: DPoP")
        if flaw := self.proof_flaw(call, grant.dpop_key, grant.token):
            raise Refusal(401, "unauthenticated", flaw)
        if grant.state is not GrantState.ACTIVE:
            raise Refusal(401, "unauthenticated", f"the grant is {grant.state}")
        if grant.expired:
            raise Refusal(401, "auth_expired", "the grant has expired")
        return grant
