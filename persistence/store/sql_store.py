from typing import final

from dispatch.ports.store import Store
from persistence.store.allowance import SqlAllowanceStore
from persistence.store.audit import SqlAuditStore
from persistence.store.backups import SqlBackupStore
from persistence.store.changes import SqlChangeStore
from persistence.store.claims import SqlClaimStore
from persistence.store.clock import SqlClockStore
from persistence.store.contents import SqlContentStore
from persistence.store.directory import SqlDirectoryStore
from persistence.store.drafts import SqlDraftCopyStore
from persistence.store.events import SqlEventStore
from persistence.store.following import SqlFollowingStore
from persistence.store.groups import SqlGroupStore
from persistence.store.holders import SqlHolderStore
from persistence.store.keys import SqlKeyStore
from persistence.store.mirror import SqlMirrorStore
from persistence.store.pauses import SqlPauseStore
from persistence.store.pins import SqlPinStore
from persistence.store.pipeline import SqlPipelineStore
from persistence.store.series import SqlSeriesStore
from persistence.store.stations import SqlStationStore
from persistence.store.subscriptions import SqlSubscriptionStore
from persistence.store.tokens import SqlTokenStore
from persistence.store.upkeep import SqlUpkeepStore


@final
class SqlStore(
    SqlAllowanceStore,
    SqlAuditStore,
    SqlBackupStore,
    SqlChangeStore,
    SqlClaimStore,
    SqlClockStore,
    SqlContentStore,
    SqlDirectoryStore,
    SqlDraftCopyStore,
    SqlEventStore,
    SqlFollowingStore,
    SqlGroupStore,
    SqlHolderStore,
    SqlKeyStore,
    SqlMirrorStore,
    SqlPauseStore,
    SqlPinStore,
    SqlPipelineStore,
    SqlSeriesStore,
    SqlSubscriptionStore,
    SqlTokenStore,
    SqlStationStore,
    SqlUpkeepStore,
    Store,
):
    """The ports document each method. Since the class is final, mypy refuses it if one is left unfilled."""
