from persistence.allowance_store import AllowanceStore
from persistence.bulk_store import BulkStore
from persistence.care_store import CareStore
from persistence.claim_store import ClaimStore
from persistence.clock_store import ClockStore
from persistence.command_store import CommandStore
from persistence.draft_store import DraftStore
from persistence.pipeline_store import PipelineStore
from persistence.series_store import SeriesStore
from persistence.settle_store import SettleStore
from persistence.sync_store import SyncStore
from persistence.upkeep_store import UpkeepStore


class SqlStore(
    ClaimStore,
    ClockStore,
    AllowanceStore,
    PipelineStore,
    SettleStore,
    SyncStore,
    UpkeepStore,
    CommandStore,
    SeriesStore,
    CareStore,
    BulkStore,
    DraftStore,
):
    """Fills `dispatch.ports.Store`, which documents each method."""
