"""What must be in place before a holder's message can be encrypted for a Strand, and putting it there.

Every answer that is not the one hoped for is a setback. If its reason is among `ENCRYPTION_REFUSALS` or
`ENCRYPTION_WAITS`, it is about this scope or account, and not about the Station's health.
"""

import asyncio
from dataclasses import dataclass, replace

from dispatch.account.root_backups import REQUESTS_PER_BACKUP, BackupWriter
from dispatch.model.claims import Claim
from dispatch.model.encryption import (
    BACKUP_REFUSED,
    CONVERSATION_NOT_OPEN,
    ENCRYPTION_REFUSALS,
    UNSUPPORTED_ENCRYPTION,
    GroupKeys,
    RootBackup,
)
from dispatch.model.groups import GROUP_BEHIND
from dispatch.model.outcomes import Result, Setback
from dispatch.model.policy import LOOK_AHEAD
from dispatch.ports.calls import call_store
from dispatch.protocol.content import BACKUP_STRATEGY, MessageKeys, Producer
from dispatch.protocol.direct import Contact
from dispatch.protocol.events import Scope
from dispatch.protocol.root_backups import Recipient
from dispatch.protocol.snapshots import StrandState
from dispatch.runtime.services import Services
from dispatch.station.backups import read_recipient
from dispatch.station.contacts import list_contacts
from dispatch.station.events import backup_strategy
from dispatch.station.session import Session
from dispatch.when.durations import SECOND

# Keys that were read while a delivery waited for its due time still serve it. Stale ones only cost a refusal.
_KEYS_LIFETIME = LOOK_AHEAD + SECOND


@dataclass(frozen=True, slots=True)
class Clearance:
    keys: MessageKeys
    # Set for a direct conversation.
    binding_ref: str | None


class Prerequisites:
    """Only reads, so commands can use it. It asks for each thing once, and is not to be kept for long."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._recipient: Recipient | Setback | None = None
        self._contacts: list[Contact] | None = None
        self._strategies: dict[str, object] = {}

    def requests_for(self, strand: StrandState, stored: GroupKeys) -> int:
        is_scheme_known = stored.backup is not None or strand.scope.realm_id in self._strategies
        return (not is_scheme_known) + (self._recipient is None) + (strand.direct and self._contacts is None)

    async def check(self, strand: StrandState, stored: GroupKeys) -> Setback | None:
        """Whatever would still be in the way once the device is in the group."""
        if setback := await self.check_scheme(strand.scope, stored):
            return setback
        if strand.direct and isinstance(binding := await self.binding(strand.scope), Setback):
            return binding
        if self._recipient is None:
            found = await read_recipient(self._session, self._session.holder.recovery_key or b"")
            if isinstance(found, Setback) and found.reason not in ENCRYPTION_REFUSALS:
                return found
            self._recipient = found
        return self._recipient if isinstance(self._recipient, Setback) else None

    async def check_scheme(self, scope: Scope, stored: GroupKeys) -> Setback | None:
        if stored.backup is not None:
            return None
        if scope.realm_id not in self._strategies:
            if isinstance(strategy := await backup_strategy(self._session, scope.realm_id), Setback):
                return strategy
            self._strategies[scope.realm_id] = strategy
        is_ours = self._strategies[scope.realm_id] == BACKUP_STRATEGY
        return None if is_ours else Setback(Result.REJECTED, UNSUPPORTED_ENCRYPTION)

    async def contacts(self) -> list[Contact] | Setback:
        if self._contacts is None:
            if isinstance(contacts := await list_contacts(self._session), Setback):
                return contacts
            self._contacts = contacts
        return self._contacts

    async def binding(self, scope: Scope) -> str | Setback:
        if isinstance(contacts := await self.contacts(), Setback):
            return contacts
        for contact in contacts:
            if (direct := contact.conversation) and direct.realm_id == scope.realm_id and direct.is_open:
                return direct.binding_ref
        return Setback(Result.REJECTED, CONVERSATION_NOT_OPEN)


class KeyKeeper:
    """Gets one holder's groups ready for sending, for the life of a claim."""

    def __init__(self, services: Services, session: Session, claim: Claim) -> None:
        self._services = services
        self._session = session
        self._claim = claim
        self._read: dict[Scope, tuple[int, GroupKeys]] = {}
        # A holder's backups form one chain, so two at once would race each other.
        self._backing_up = asyncio.Lock()

    async def stored(self, scope: Scope) -> GroupKeys:
        now = self._services.clock.now()
        if (read := self._read.get(scope)) is None or not 0 <= now - read[0] < _KEYS_LIFETIME:
            read = self._read[scope] = now, await self._services.group_keys((self._claim.holder.id, scope))
        return read[1]

    def forget(self, scope: Scope) -> None:
        self._read.pop(scope, None)

    def requests_for(self, strand: StrandState, stored: GroupKeys) -> int:
        """What `clear` is likely to cost. That is nothing, once the epoch's root is backed up."""
        epoch, backup = stored.membership.current, stored.backup
        if epoch is None or stored.wait_reason(strand):
            return 0
        binding = strand.direct and not (backup and backup.binding_ref)
        if backup and backup.is_for(epoch.root.ref, self._session.holder.recovery_key):
            return binding + (backup.body is not None)
        return binding + (backup is None) + REQUESTS_PER_BACKUP

    async def wait_reason(self, strand: StrandState, stored: GroupKeys, urgent: bool) -> str | None:
        """Why the group cannot be sent to yet. The groups duty is asked to see to it."""
        if reason := stored.wait_reason(strand):
            epoch = stored.membership.current
            await self.ask_for_group(
                strand.scope, epoch.number if epoch and reason == GROUP_BEHIND else None, urgent
            )
        return reason

    async def ask_for_group(self, scope: Scope, stale_epoch: int | None = None, urgent: bool = True) -> None:
        self.forget(scope)
        store, claim = self._services.store, self._claim
        await call_store(store.ask_for_group, claim.holder.id, scope, stale_epoch, urgent, claim)

    async def clear(self, strand: StrandState, stored: GroupKeys) -> Clearance | Setback:
        """For a group that is joined. It backs the epoch's root up, unless that has been done."""
        if self.requests_for(strand, stored):
            async with self._backing_up:
                # Whoever had the lock may have done it meanwhile.
                self.forget(strand.scope)
                stored = await self.stored(strand.scope)
                backup = await self._back_up(strand, stored)
                self.forget(strand.scope)
            if isinstance(backup, Setback):
                is_named = backup.result is not Result.REJECTED or backup.reason in ENCRYPTION_REFUSALS
                return backup if is_named else replace(backup, reason=BACKUP_REFUSED)
            stored = replace(stored, backup=backup)
        epoch, holder = stored.membership.current, self._session.holder
        assert epoch is not None
        assert stored.backup is not None
        producer = Producer(
            holder.bundle.device_id, epoch.authorization_event_ref, holder.signer.key.public_key
        )
        keys = MessageKeys(epoch.root, producer, stored.backup.backup_id)
        return Clearance(keys, stored.backup.binding_ref if strand.direct else None)

    async def is_backup_outdated(self, scope: Scope, backup_id: str) -> bool | Setback:
        """Whether the recovery policy has changed since the backup was made. If so, it is not used again."""
        self.forget(scope)
        backup = (await self.stored(scope)).backup
        if backup is None or backup.backup_id != backup_id or backup.root_ref is None:
            return True
        recipient = await read_recipient(self._session, backup.recipient.public_key)
        if isinstance(recipient, Setback) and recipient.reason not in ENCRYPTION_REFUSALS:
            return recipient
        if recipient != backup.recipient:
            await self._save(scope, replace(backup, root_ref=None), backup)
        return recipient != backup.recipient

    async def _back_up(self, strand: StrandState, stored: GroupKeys) -> RootBackup | Setback:
        if (epoch := stored.membership.current) is None:
            return Setback(Result.RETRYABLE, stored.membership.wait_reason or GROUP_BEHIND)
        prerequisites = Prerequisites(self._session)
        if setback := await prerequisites.check_scheme(strand.scope, stored):
            return setback
        backup = await BackupWriter(self._services, self._session, self._claim).ensure(
            epoch.root, stored.backup
        )
        if isinstance(backup, Setback) or backup.binding_ref or not strand.direct:
            return backup
        if isinstance(binding := await prerequisites.binding(strand.scope), Setback):
            return binding
        await self._save(strand.scope, bound := replace(backup, binding_ref=binding), backup)
        return bound

    async def _save(self, scope: Scope, backup: RootBackup, replaced: RootBackup) -> None:
        await call_store(self._services.store.save_backup, self._claim, scope, backup, replaced)
        self.forget(scope)
