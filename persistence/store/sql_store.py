from persistence.store.allowance import AllowanceStore
from persistence.store.bulk import BulkStore
from persistence.store.care import CareStore
from persistence.store.changes import ChangeStore
from persistence.store.claims import ClaimStore
from persistence.store.clock import ClockStore
from persistence.store.drafts import DraftStore
from persistence.store.pipeline import PipelineStore
from persistence.store.series import SeriesStore
from persistence.store.pipeline.settle import SettleStore
from persistence.store.mirror import SyncStore
from persistence.store.upkeep import UpkeepStore


class SqlStore(
    ClaimStore,
    ClockStore,
    AllowanceStore,
    PipelineStore,
    SettleStore,
    SyncStore,
    UpkeepStore,
    ChangeStore,
    SeriesStore,
    CareStore,
    BulkStore,
    DraftStore,
):
    """Fills `dispatch.ports.store.Store`, which documents each method."""
