from persistence.claim_store import ClaimStore
from persistence.command_store import CommandStore
from persistence.holder_store import HolderStore
from persistence.mirror_store import MirrorStore
from persistence.pipeline_store import PipelineStore
from persistence.upkeep_store import UpkeepStore


class SqlStore(ClaimStore, PipelineStore, MirrorStore, UpkeepStore, CommandStore, HolderStore):
    """Fills `dispatch.ports.Store`, which documents each method."""
