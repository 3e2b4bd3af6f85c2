"""Making the backup of an epoch's root, and getting the Station to hold it."""

from dataclasses import replace

from dispatch.log import log
from dispatch.model.claims import Claim
from dispatch.model.encryption import BACKUP_REFUSED, RootBackup
from dispatch.model.groups import GROUP_BEHIND
from dispatch.model.outcomes import Result, Setback
from dispatch.ports.calls import call_store
from dispatch.protocol import canonical
from dispatch.protocol.content import EpochRoot
from dispatch.protocol.root_backups import Recipient, Tail, seal_root
from dispatch.runtime.services import Services
from dispatch.station.backups import list_backups, put_backup, read_authority, read_recipient, unlock_tail
from dispatch.station.session import Session
from dispatch.when.durations import DAY

# The policy, the list, the device's keys, an unlock with its challenge, and the upload.
REQUESTS_PER_BACKUP = 6
# The last upload begins a series of its own, where there is no race to lose.
_UPLOADS = 3
# A quarter of what an account may unlock in a day, so that its own apps can still restore.
_MOST_UNLOCKS_A_DAY = 16


class BackupWriter:
    def __init__(self, services: Services, session: Session, claim: Claim) -> None:
        self._services = services
        self._session = session
        self._claim = claim

    async def ensure(self, root: EpochRoot, stored: RootBackup | None) -> RootBackup | Setback:
        """Returns a backup that the Station holds. Its bytes are stored first, and a retry sends the same."""
        holder, scope = self._session.holder, root.context.scope
        is_usable = stored is not None and stored.is_for(root.ref, holder.recovery_key)
        for uploads_left in reversed(range(_UPLOADS)):
            if not is_usable:
                if isinstance(made := await self._seal(root, stored, appends=uploads_left > 0), Setback):
                    return made
                # Another of the holder's duties may have been faster, and then its backup is the one to send.
                stored = await call_store(self._services.store.save_backup, self._claim, scope, made, stored)
            if stored is None or not stored.is_for(root.ref, holder.recovery_key):
                # The group has moved on meanwhile.
                return Setback(Result.RETRYABLE, GROUP_BEHIND)
            if stored.body is None:
                return stored
            if (refusal := await put_backup(self._session, stored.body)) is None:
                held = replace(stored, body=None)
                await call_store(self._services.store.save_backup, self._claim, scope, held, stored)
                return held
            if refusal.result is not Result.REJECTED:
                return refusal
            log.info("root_backup_refused", holder=holder.name, reason=refusal.reason)
            is_usable = False
        return Setback(Result.REJECTED, BACKUP_REFUSED)

    async def _seal(
        self, root: EpochRoot, replaced: RootBackup | None, appends: bool
    ) -> RootBackup | Setback:
        session, holder = self._session, self._session.holder
        if not isinstance(recipient := await read_recipient(session, holder.recovery_key or b""), Recipient):
            return recipient
        if isinstance(listed := await list_backups(session, wants_last=appends), Setback):
            return listed
        if isinstance(authority := await read_authority(session, listed.authority_commit_id), Setback):
            return authority

        now, latest = (
            self._services.clock.now(),
            await call_store(self._services.store.latest_backup, holder.id),
        )
        unlocked_at = tuple(at for at in (latest.unlocked_at if latest else ()) if 0 <= now - at < DAY)
        tail = None
        if listed.last is not None:
            known = {each.backup_id: each for each in (latest.tails if latest else ())}
            tail = known.get(listed.last["backup_id"])
            if tail is None and len(unlocked_at) < _MOST_UNLOCKS_A_DAY:
                tail, unlocked_at = await unlock_tail(session, listed.last), (*unlocked_at, now)

        envelope = seal_root(root, holder.account, holder.signer, recipient, authority, tail, now)
        return RootBackup(
            backup_id=envelope["backup_id"],
            root_ref=root.ref,
            recipient=recipient,
            body=canonical.encode(envelope),
            binding_ref=replaced.binding_ref if replaced else None,
            tails=(Tail.of(envelope), *filter(None, [tail])),
            unlocked_at=unlocked_at,
        )
