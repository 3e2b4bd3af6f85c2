"""A small member of encrypted scopes that works from a bundle alone and can get any one thing wrong.

Its MLS is `dispatch.mls`, its HPKE `pyhpke` and its CBOR `cbor2`, none of which the sandbox uses.
"""

import base64
import secrets
import time

import cbor2
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from pyhpke import AEADId, CipherSuite, KDFId, KEMId
from uuid6 import uuid7

from dispatch import mls
from tests.support.bare_client import Client, b64, changed, digest, jcs, rows, scan, sha, stamp

SUITE = "MLS_128_DHKEMX25519_AES128GCM_SHA256_Ed25519"
SCHEME = "ak.encryption.epoch_content_aead.v1"
PACKAGE_OPERATIONS = {
    "upload": "ak.self.keys.keypackages.upload.create.v1",
    "claims/query": "ak.self.keys.keypackages.read.claim.v1",
    "consume": "ak.self.keys.keypackages.command.consume.v1",
    "revoke": "ak.self.keys.keypackages.command.revoke.v1",
}
_HPKE = CipherSuite.new(KEMId.DHKEM_X25519_HKDF_SHA256, KDFId.HKDF_SHA256, AEADId.CHACHA20_POLY1305)


def unb64(text):
    return base64.urlsafe_b64decode(text + "==")


def without(value, *names):
    return {name: member for name, member in value.items() if name not in names}


class Member(Client):
    def __init__(self, holder, bundle=None):
        super().__init__(holder, bundle)
        self.device_id, self.account_id = self.bundle["device_id"], self.bundle["account_id"]
        self.own_packages = {}  # by the reference that a Welcome uses

    def signed(self, domain, unsigned, member="signature"):
        signature = b64(self.device_key.sign(f"{domain}\n".encode() + jcs(unsigned)))
        return unsigned | {
            member: {"kid": self.method, "signature_algorithm": "Ed25519", "signature": signature}
        }

    # KeyPackages and the queue

    def packages(self, path, body):
        return self.call("POST", f"/_arkret/self/keys/keypackages/{path}", PACKAGE_OPERATIONS[path], body)

    def package_entry(self, changes=None, **making):
        now = int(time.time())
        usual = {
            "identity": jcs(self.actor_id),
            "signature_seed": unb64(self.bundle["device_key"]),
            "lifetime": mls.Lifetime(now - 3600, now + 86400),
            "extension_types": (0xF1C0, 0xF1C1, 0xF1C2),
            "leaf_extensions": {0xF1C1: cbor2.dumps(["ak.content.v1"])},
        }
        own = mls.make_key_package(**usual | making)
        self.own_packages[own.package.ref] = own
        entry = {
            "keypackage_id": f"ak:mls:kp:{uuid7()}",
            "keypackage": b64(own.package.data),
            "keypackage_ref": digest(own.package.data),
            "cipher_suites": [SUITE],
            "capabilities": ["ak.content.v1"],
            "created_at": stamp(),
            "expires_at": stamp(3600),
        }
        return changed(entry, changes)

    def upload_body(self, entries, **changes):
        body = {"actor_id": self.actor_id, "principal_id": self.account_id["principal_id"]}
        body |= {"device_id": self.device_id, "keypackages": entries, **changes}
        return self.signed(PACKAGE_OPERATIONS["upload"], body, "endpoint_signature")

    def upload(self, count=1):
        return self.packages("upload", self.upload_body([self.package_entry() for _ in range(count)]))

    def queue(self, **query):
        return self.call(
            "GET", "/_arkret/self/device_messages", "ak.self.device_messages.read.list.v1", **query
        )

    def welcomes(self):
        return [item["mls_welcome"] for item in self.queue().json["deliveries"] if "mls_welcome" in item]

    def claim(self, welcome):
        return self.packages("claims/query", {"claim_id": welcome["keypackage_claim_ref"]})

    def consume_body(self, welcome, **changes):
        claim = self.claim(welcome).json
        receipt = {
            "domain": "ak.mls.recipient_durable_receipt.v1",
            "claim_request_id": claim["claim_request_id"],
            "keypackage_ref": claim["claims"][0]["keypackage_ref"],
            "recipient_account_id": self.account_id,
            "recipient_device_id": self.device_id,
            "device_verification_method": self.method,
            "recipient_id": self.account_id["station_id"],
            "realm_id": welcome["realm_id"],
            "mls_group_id": claim["claim_receipt"]["request"]["mls_group_id"],
            "mls_epoch": self.read_event(welcome["commit_event_ref"]).json["event"]["payload"]["next_epoch"],
            "welcome_ref": welcome["welcome_id"],
            "welcome_digest": digest(jcs(welcome)),
            "durable_at": stamp(),
        }
        receipt = self.signed(receipt["domain"], receipt | changes)
        body = {"claim_id": welcome["keypackage_claim_ref"], "recipient_durable_receipt": receipt}
        return self.signed(PACKAGE_OPERATIONS["consume"], body)

    # Groups

    def join(self, welcome):
        message = unb64(welcome["ciphertext_base64url"])
        [reference] = mls.welcome_recipients(message)
        return mls.join(message, self.own_packages[reference]).group

    def commits(self, room):
        """The payload of every Commit, by the epoch that it begins."""
        stream = {"kind": "realm", "realm_id": room.realm_id}
        views = scan(self, stream, after_position=None, limit=1000).json["committed_events"]
        events = [view["event"] for view in views if view["event"]["kind"] == "ak.mls.commit"]
        return {int(event["payload"]["next_epoch"]): event["payload"] for event in events}

    def row(self, room):
        [found] = rows(self, room.realm_id, "mls_group")
        return found

    def group_query(self, room):
        return {
            "realm_id": room.realm_id,
            "effective_scope": {"kind": "realm", "realm_id": room.realm_id},
            "mls_group_id": b64(sha(b"ak.mls.group_id.v1\0" + room.realm_id.encode())),
            "target_commit_event_ref": room.state_ref,
            "target_epoch": str(room.epoch),
            "caller_actor_id": self.actor_id,
        }

    def roster(self, query):
        return self.call(
            "POST", "/_arkret/self/mls/roster-authority/query", "ak.self.mls.read.roster_authority.v1", query
        )

    def material(self, query):
        path = "/_arkret/self/mls/group-state-material/query"
        return self.call("POST", path, "ak.self.mls.read.group_state_material.v1", query)

    def root_item(self, room, root=None):
        """How a backup lists the present epoch's root."""
        context = {
            "effective_scope": {"kind": "realm", "realm_id": room.realm_id},
            "genesis_event_ref": room.genesis_ref,
            "epoch": str(room.epoch),
            "group_state_ref": room.state_ref,
            "cipher_suite": SUITE,
            "encryption_backup_strategy": "ak.encryption_backup.epoch_content_roots.v1",
            "backup_strategy_ref": room.realm_id.replace(":realm:", ":event:"),
        }
        ref = digest(b"ak.content.root_ref.v1\n" + jcs(context) + (root or room.root))
        return {
            "item_kind": "content_epoch_root",
            "secret_id": f"root_{ref[7:]}",
            "root_context": context,
            "root_ref": ref,
        }

    # Backups

    def policy(self):
        operation = "ak.root.identity.recovery_policy.resource.get.v1"
        return self.call("GET", "/_arkret/root/identity/recovery-policy", operation).json["active_policy"]

    def keys(self):
        body = {"device_keys": [{"account_id": self.account_id, "device_ids": [self.device_id]}]}
        answer = self.call("POST", "/_arkret/self/keys/query", "ak.self.keys.read.lookup.v1", body)
        return answer.json["device_keys"][0]["device_keys"]

    def backups(self):
        return self.call("GET", "/_arkret/self/keys/backups", "ak.self.keys.backups.read.list.v1").json

    def backup(self, room, root=None, public_key=None, proof=None, **changes):
        """The first backup of a series of its own."""
        policy, projection = self.policy(), self.keys()[self.device_id]["device_projection"]
        item = self.root_item(room, root)
        common = {"actor_id": self.actor_id, "backup_kind": "secret_storage"}
        common |= {"backup_version": "kb_content_roots", "created_at": stamp()}
        ids = {
            "backup_id": f"ak:backup:{uuid7()}",
            "series_id": f"ak:backup_series:{uuid7()}",
            "series_sequence": 0,
        }
        ids = {name: changes.get(name, value) for name, value in ids.items()}
        key_ref = policy["methods"][0]["keys"][0]["backup_hpke"]["key_agreement_ref"]
        recipient = {"recipient_method": "recovery_public_key", "recipient_key_ref": key_ref}
        aad = common | recipient | {"schema": "ak.schema.key_backup.v1", "device_id": self.device_id}
        plain = ids | {"schema": "ak.schema.key_backup_plaintext.v1", "backup_kind": "secret_storage"}
        plain["items"] = [item | {"root_base64url": b64(root or room.root)}]
        key = _HPKE.kem.deserialize_public_key(public_key or unb64(self.bundle["recovery_public_key"]))
        enc, sender = _HPKE.create_sender_context(key, jcs(common | ids))
        ciphertext = sender.seal(jcs(plain), jcs(aad | {"item_kinds": ["content_epoch_root"]}))
        signer = {
            "device_id": self.device_id,
            "verification_method": self.method,
            "signature_algorithm": "Ed25519",
        }
        signer |= {"device_authorize_event_id": projection["device_authorize_event_id"], **(proof or {})}
        envelope = (
            common
            | ids
            | {
                "device_id": self.device_id,
                "source_commit_ref": {
                    "realm_commit_id": self.backups()["active_series"]["authority_commit_id"],
                    "device_generation_ref": projection["authorized_generation_ref"],
                },
                "recovery_policy_ref": {
                    "policy_id": policy["policy_id"],
                    "policy_version": policy["version"],
                },
                "encryption": recipient
                | {
                    "hpke_suite": "ak.hpke_x25519_aead_chacha20poly1305.v1",
                    "aead": {"name": "chacha20_poly1305", "enc": b64(enc)},
                },
                "domain_separation": {"subdomain": "content_epoch_root"},
                "contents": [item],
                "ciphertext": b64(ciphertext),
                "ciphertext_digest": digest(ciphertext),
                "signature_proof": signer,
            }
        )
        envelope = changed(envelope, changes)
        return envelope | {
            "signature_proof": signer | {"signature": b64(self.device_key.sign(jcs(envelope)))}
        }

    def put(self, backup, key="", backup_id=None):
        path = f"/_arkret/self/keys/backups/{backup_id or backup['backup_id']}"
        headers = {"Idempotency-Key": backup["backup_id"] if key == "" else key}
        return self.call("PUT", path, "ak.self.keys.backups.resource.replace.v1", backup, headers)

    def stored_backup(self, room, **changes):
        backup = self.backup(room, **changes)
        assert self.put(backup).json["status"] == "accepted"
        return backup

    # Messages

    def encrypted(
        self, room, backup, text="hello", root=None, salt=None, producer=None, protection=None, **members
    ):
        """A message under the root that `backup` lists. `members` go into the Event before it is encrypted."""
        [item], salt = backup["contents"], salt or b64(secrets.token_bytes(32))
        outer = without(self.unsigned(realm_id=room.realm_id, **members), "payload")
        usual = {
            "actor_id": self.actor_id,
            "endpoint": {"kind": "device", "device_id": self.device_id},
            "authorization_event_ref": backup["signature_proof"]["device_authorize_event_id"],
            "signature_key_base64url": b64(self.device_key.public_key().public_bytes_raw()),
        }
        context = {
            "root_context": item["root_context"],
            "root_ref": item["root_ref"],
            "purpose": "event_body",
        }
        context |= {"encryption_scheme": SCHEME, "encryption_algorithm": "aes128_gcm"}
        context |= {"producer": changed(usual, producer), "content_key_salt": salt}
        key = mls.expand_with_label(root or room.root, b"ak.content-v1", sha(jcs(context)), 16)
        cited = {"root_refs": [item["root_ref"]], "blob_refs": [], "backup_refs": [backup["backup_id"]]}
        envelope = {
            "version": "1.0",
            "content_type": "application/vnd.arkret.message+json",
            "encryption_scheme": SCHEME,
            "encryption_context": {
                "epoch": str(room.epoch),
                "group_state_ref": room.state_ref,
                "content_key_salt": salt,
                "root_ref": item["root_ref"],
                "key_commitment": digest(b"ak.content.key_commitment.v1\n" + jcs(context) + key),
                "protection": changed(cited, protection),
            },
        }
        aad = jcs({"outer_event": outer, "envelope": envelope, "content_context": context})
        ciphertext = AESGCM(key).encrypt(bytes(12), jcs({"kind": "ak.content.text", "body": text}), aad)
        payload = {"strand_id": room.strand_id, "track_name": "discussion"}
        return self.sign(
            outer | {"payload": payload | {"encrypted_content": envelope | {"ciphertext": b64(ciphertext)}}}
        )
