"""The whole store, as one flat object."""

from typing import Protocol

from dispatch.ports.allowance import AllowanceStore
from dispatch.ports.audit import AuditStore
from dispatch.ports.backups import BackupStore
from dispatch.ports.changes import ChangeStore
from dispatch.ports.claims import ClaimStore
from dispatch.ports.clock import ClockStore
from dispatch.ports.contents import ContentStore
from dispatch.ports.directory import DirectoryStore
from dispatch.ports.drafts import DraftCopyStore
from dispatch.ports.events import EventStore
from dispatch.ports.following import FollowingStore
from dispatch.ports.groups import GroupStore
from dispatch.ports.holders import HolderStore
from dispatch.ports.keys import KeyStore
from dispatch.ports.mirror import MirrorStore
from dispatch.ports.pauses import PauseStore
from dispatch.ports.pins import PinStore
from dispatch.ports.pipeline import PipelineStore
from dispatch.ports.series import SeriesStore
from dispatch.ports.stations import StationStore
from dispatch.ports.subscriptions import SubscriptionStore
from dispatch.ports.tokens import TokenStore
from dispatch.ports.upkeep import UpkeepStore


class Store(
    ClaimStore,
    FollowingStore,
    ClockStore,
    AllowanceStore,
    StationStore,
    PipelineStore,
    MirrorStore,
    UpkeepStore,
    ChangeStore,
    HolderStore,
    SeriesStore,
    PinStore,
    PauseStore,
    GroupStore,
    DraftCopyStore,
    DirectoryStore,
    EventStore,
    SubscriptionStore,
    ContentStore,
    AuditStore,
    BackupStore,
    KeyStore,
    TokenStore,
    Protocol,
):
    pass
