"""The encrypted burst's groups, stored as joined and backed up. A worker sees to that long before a peak."""

import json

from benchmarks.speed import world
from dispatch.model.claims import Duty, Release
from dispatch.model.encryption import RootBackup
from dispatch.model.groups import LONGEST_UNSCANNED, Epoch, Membership, Standing
from dispatch.model.holders import Holder
from dispatch.ports.groups import GroupChange
from dispatch.protocol.content import EpochRoot, RootContext
from dispatch.protocol.encoding import b64u
from dispatch.protocol.events import Scope
from dispatch.protocol.ids import token_id
from dispatch.protocol.root_backups import Recipient
from persistence.store.sql_store import SqlStore
from sandbox.mls.content import Root

_LEASE = 60_000


def store_group(store: SqlStore, holder: Holder, number: int) -> None:
    """No Commit comes, so the group's tree is never read."""
    epoch, now = _epoch(number), store.now()
    scope = epoch.root.context.scope
    claim = store.claim_one(holder.id, Duty.GROUPS, _LEASE)
    joined = Membership(scope, Standing.JOINED, epoch=epoch, due_at=now + LONGEST_UNSCANNED)
    store.save_group(claim, GroupChange(joined, b"no tree"))
    recipient = Recipient(holder.recovery_key, "recovery", "policy", 1)
    backup_id = f"ak:backup:{number:08x}-0000-7000-8000-000000000000"
    store.save_backup(claim, scope, RootBackup(backup_id, epoch.root.ref, recipient, body=None), None)
    store.release([Release(claim, now)])


def decrypt(event: dict, holder: Holder) -> str:
    """With the sandbox's code, not with the code that encrypted it."""
    epoch = _epoch(holder.id)
    producer = {
        "actor_id": event["actor_id"],
        "authorization_event_ref": epoch.authorization_event_ref,
        "endpoint": {"device_id": holder.bundle.device_id, "kind": "device"},
        "signature_key_base64url": b64u(holder.signer.key.public_key),
    }
    root = Root(epoch.root.context.as_json(), epoch.root.secret, epoch.root.ref)
    return json.loads(root.open(event, producer, event["payload"]["encrypted_content"]))["body"]


def _epoch(number: int) -> Epoch:
    genesis, commit, authorization = (token_id("event", world.digest(number, n)) for n in range(3))
    context = RootContext(Scope(world.realm_id(number)), genesis, world.EPOCH, commit)
    return Epoch(EpochRoot(context, world.digest("root", number)), authorization, position=0)
