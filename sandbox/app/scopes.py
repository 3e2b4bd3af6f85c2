"""One encrypted scope, and everything that its members or its Station can be made to do."""

import math
import time
from collections.abc import Callable, Collection

from uuid6 import uuid7

from sandbox.app.commits import Commits
from sandbox.routes import roster
from sandbox.state.accounts import Account, Device
from sandbox.state.groups import Group, Member
from sandbox.state.realms import Direct
from sandbox.state.station import Station
from sandbox.wire import keys
from sandbox.wire.encoding import Json, canonical, timestamp
from sandbox.wire.problems import Refusal
from sandbox.wire.shapes import retype

COMMIT_FLAWS = ("binding", "confirmation_tag", "membership_tag", "signature")
WELCOME_FLAWS = ("binding", "confirmation_tag", "proof", "claim_gone", "claim_signature")


class EncryptedScope:
    """`worker` gives the holder's enrolled device, and `may_commit` says whether the holder's app may add it."""

    def __init__(
        self, station: Station, group: Group, worker: Callable[[], Device], may_commit: bool
    ) -> None:
        self._station, self._ledger, self._lock = station, station.ledger, station.lock
        self._group = group
        self._commits = Commits(station, group)
        self._realm = station.ledger.realm_of(group.stream)
        self._is_circle = "circle_id" in group.stream.ref
        self._app = Member(self._realm.member, self._realm.member.app_device)
        self._worker = worker
        self._may_commit = may_commit
        self._kept_out: set[str] = set()  # the ids of devices that were removed by hand
        self.realm_id = self._realm.id
        self.genesis_ref = group.epochs[0].state_ref

    @property
    def strand_id(self) -> str:
        """The scope's first Strand."""
        with self._lock:
            return next(strand.id for strand in self._realm.strands if strand.stream is self._group.stream)

    @property
    def epoch(self) -> int:
        return self._group.epoch

    @property
    def state_ref(self) -> str:
        return self._group.epochs[-1].state_ref

    @property
    def root(self) -> bytes:
        return self._group.epochs[-1].root.secret

    @property
    def secrets(self) -> list[bytes]:
        with self._lock:
            return [secret for epoch in self._group.epochs for secret in epoch.secrets]

    @property
    def size(self) -> int:
        with self._lock:
            return len(self._group.leaves)

    @property
    def has_device(self) -> bool:
        with self._lock:
            return bool(self._group.leaves_of(self._worker()))

    # The holder's devices

    def add_device(self, flaw: str | None = None) -> str:
        """Have the holder's app add the worker's device, and return the Welcome's id."""
        _check_choice(flaw, WELCOME_FLAWS)
        with self._lock:
            if self.has_device:
                raise ValueError("the device is in the group already")
            return self._add(self._worker(), flaw)

    def remove_device(self) -> None:
        """The running app does not add it again. `add_device` does."""
        with self._lock:
            if not self.has_device:
                raise ValueError("the device is not in the group")
            self._kept_out.add(self._worker().id)
            self._commits.commit(self._someone(), removes=self._group.leaves_of(self._worker()))

    def grant_commit(self) -> None:
        with self._lock:
            self._may_commit = True
            self._app.account.tell_app()

    def reconcile_devices(self) -> None:
        """Do here what the running app does: remove revoked devices, and add those that have a KeyPackage."""
        with self._lock:
            if self._is_circle or not self._may_commit:
                return
            for device in self._app.account.devices.values():
                leaves = self._group.leaves_of(device)
                if device.revoked and leaves:
                    self._commits.commit(self._app, removes=leaves)
                elif not (leaves or device.revoked or device.id in self._kept_out) and self._can_add(device):
                    self._add(device, None)

    def _can_add(self, device: Device) -> bool:
        return device.next_package() is not None and self._commits.has_room(Member(self._app.account, device))

    def _add(self, device: Device, flaw: str | None) -> str:
        member = Member(self._app.account, device)
        # The app claims first, and only then learns whether it may commit.
        claim = self._commits.claim(self._app, member)
        if not self._may_commit:
            raise Refusal(403, "capability_denied", "the holder has not been granted ak.mls.commit")
        if flaw == "claim_gone":
            claim.expires_at = claim.kept_until = 0
        elif flaw == "claim_signature":
            claim.answer["claim_receipt"] = keys.spoilt(claim.answer["claim_receipt"])
        self._kept_out.discard(device.id)
        return self._commits.commit(self._app, [(member, claim)], flaw=flaw)[0]

    # The other members

    def update(self, flaw: str | None = None) -> str:
        """Make a Commit that only renews keys, and return its Event's id."""
        _check_choice(flaw, COMMIT_FLAWS)
        with self._lock:
            self._commits.commit(self._someone(), flaw=flaw)
            return self.state_ref

    def add_members(self, count: int = 1, cover: bool = True) -> None:
        """Without `cover`, nothing can be sent until that is called."""
        with self._lock:
            for _ in range(count):
                name = f"Member {len(self._realm.others) + 1}"
                self._ledger.join(self._realm, self._station.new_person(name))
            if cover:
                self.cover()

    def remove_member(self, cover: bool = True) -> None:
        """The member who joined last leaves."""
        with self._lock:
            self._ledger.leave(self._realm, self._last_joined())
            if cover:
                self.cover()

    def cover(self) -> None:
        """Make the Commit that brings the tree in line with the scope's members."""
        with self._lock:
            leaves, accounts = self._group.leaves, self._accounts()
            present = {member.account for member in leaves.values()}
            joining = [Member(account, account.app_device) for account in accounts if account not in present]
            leaving = {leaf for leaf, member in leaves.items() if member.account not in accounts}
            self._commits.cover(self._someone(), joining, sorted(leaving.union(self._group.replaced_leaves)))

    def recover(self, finish: bool = True) -> None:
        """Another member returns on a new device. Without `finish`, nothing can be sent until `cover` is called."""
        with self._lock:
            account = self._last_joined()
            account.app_device = account.add_device()
            self._commits.recover(Member(account, account.app_device))
            if finish:
                self.cover()

    def post(self, text: str, at: float | None = None, by_holder: bool = False) -> str:
        """Add an encrypted message, unchecked and outside the holder's `messages`, and return its id."""
        with self._lock:
            author, scope = self._app if by_holder else self._someone(), self._group.stream.ref
            date = timestamp(time.time() if at is None else at)
            citation = self._realm.direct.citation if self._realm.direct else {}
            outer = author.account.envelope("ak.message.create", scope, date) | citation
            block = canonical({"kind": "ak.content.text", "body": text, "format": "plain"})
            sealed = self._group.epochs[-1].root.seal(outer, author.producer, block, f"ak:backup:{uuid7()}")
            payload = {"strand_id": self.strand_id, "track_name": "discussion", "encrypted_content": sealed}
            event = author.account.author(
                author.device, "ak.message.create", scope, payload, date, **citation
            )
            self._ledger.add_message(self._ledger.strands[self.strand_id], event)
            return retype(event["event_id"], "message")

    def read(self, event: Json) -> Json:
        """The content block of any message, accepted or not. ValueError says why a member could not read it."""
        with self._lock:
            return self._group.read(event)

    def _accounts(self) -> Collection[Account]:
        return dict.fromkeys([self._app.account, *(() if self._is_circle else self._realm.others)])

    def _last_joined(self) -> Account:
        if len(accounts := list(self._accounts())) == 1:
            raise ValueError("the scope has no other member")
        return accounts[-1]

    def _someone(self) -> Member:
        """Other members take turns, which fills the tree as in a real group. With none, it is the holder's app."""
        accounts = self._accounts()
        others = [
            member
            for member in self._group.leaves.values()
            if member.account is not self._app.account
            and member.account in accounts
            and member.device is member.account.app_device
        ]
        if others:
            return others[self.epoch * 37 % len(others)]
        return self._app

    # The Station

    def withhold(self, event_id: str) -> None:
        with self._lock:
            self._ledger.withhold(event_id)

    def fail_roster(self, times: int | None = None) -> None:
        """Answer `revision_unavailable` the next `times` times. None is lasting, and 0 ends it."""
        with self._lock:
            self._group.roster_failures = math.inf if times is None else times

    def spoil_roster(self, flaw: str | None) -> None:
        _check_choice(flaw, roster.FLAWS)
        with self._lock:
            self._group.roster_flaw = flaw
            self._group.issued_rosters.clear()

    # A direct conversation

    @property
    def peer(self) -> Json:
        return dict(self._direct.peer.id)

    @property
    def binding_ref(self) -> str:
        return str(self._direct.coordinates["binding_event_ref"])

    def suspend(self, suspended: bool = True) -> None:
        self._direct.suspended = suspended

    def hide_causes(self, hidden: bool = True) -> None:
        """Answer every refusal about the group as if the holder were no participant."""
        self._direct.hides_causes = hidden

    @property
    def _direct(self) -> Direct:
        if self._realm.direct is None:
            raise ValueError("the scope is not a direct conversation")
        return self._realm.direct


def _check_choice(flaw: str | None, flaws: tuple[str, ...]) -> None:
    if flaw is not None and flaw not in flaws:
        raise ValueError(f"flaw must be one of {', '.join(flaws)}")
