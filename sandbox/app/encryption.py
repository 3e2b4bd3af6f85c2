"""A holder's encrypted conversations, and the part that their app plays in them."""

import copy
from collections import Counter
from collections.abc import Callable

from sandbox.app.commits import found_group
from sandbox.app.scopes import EncryptedScope
from sandbox.mls import arkret, suite
from sandbox.mls.content import STRATEGY
from sandbox.state.accounts import Account, Device
from sandbox.state.commits import Stream
from sandbox.state.groups import Member
from sandbox.state.packages import PackageState
from sandbox.state.realms import Purpose
from sandbox.state.records import Unreadable
from sandbox.state.recovery import PolicyState
from sandbox.state.station import Station
from sandbox.wire.encoding import Json


class Encryption:
    """`worker` gives the holder's enrolled device, and `opt_in` puts their consent into its bundle."""

    def __init__(
        self, station: Station, account: Account, worker: Callable[[], Device], opt_in: Callable[[], None]
    ) -> None:
        self.opt_in = opt_in
        self._station, self._ledger, self._lock = station, station.ledger, station.lock
        self._account = account
        self._worker = worker
        self._scopes: dict[str, EncryptedScope] = {}  # by the id of the Realm or Circle
        self._running = True
        account.tell_app = self._reconcile

    @property
    def running(self) -> bool:
        """A running app adds each device that has KeyPackages wherever the holder may commit."""
        return self._running

    @running.setter
    def running(self, running: bool) -> None:
        with self._lock:
            self._running = running
            self._reconcile()

    def _reconcile(self) -> None:
        if self._running:
            for scope in self._scopes.values():
                scope.reconcile_devices()

    # Scopes

    def add_realm(
        self,
        title: str | None = None,
        role: str = "owner",
        members: int = 1,
        foreign: bool = False,
        strategy: str | None = STRATEGY,
        cipher_suite: str = suite.NAME,
        october: bool = False,
        create_event: str = "shown",
    ) -> EncryptedScope:
        """Add an encrypted Realm with `members` other people and one Strand, which shows no title.

        Unless the holder is the `owner`, the first of those people is. A holder who is a mere `member`
        may not commit, and one who is `granted` may. `october` puts the Realm under the withdrawn scheme.
        """
        if role not in ("owner", "granted", "member") or (role != "owner" and members < 1):
            raise ValueError("role must be owner, or with other members granted or member")
        if create_event not in ("shown", "withheld", "missing"):
            raise ValueError("create_event must be shown, withheld or missing")
        with self._lock:
            ledger, governor = self._ledger, self._station.governor(foreign)
            realm = ledger.create_realm(
                self._account, Purpose.COLLABORATION, governor, None if october else strategy
            )
            if create_event != "shown":
                ledger.withhold(realm.genesis["event_ref"], even_its_commit=create_event == "missing")
            if title is not None:
                ledger.set_title(realm, title)
            people = [self._station.new_person(f"Member {n + 1}", foreign=foreign) for n in range(members)]
            for person in people:
                ledger.join(realm, person)
            ledger.create_strand(realm.streams[0], None, visible=True, discussion=True)
            creator = self._account if role == "owner" else people[0]
            return self._found(realm.streams[0], creator, role != "member", cipher_suite, october)

    def add_direct(self, name: str, handle: str | None = None, foreign: bool = False) -> EncryptedScope:
        """Add a contact and a direct conversation with them. A `foreign` contact is at another Station."""
        with self._lock:
            peer = self._station.new_person(name, handle, foreign)
            realm = self._ledger.create_realm(
                self._account, Purpose.DIRECT_CONVERSATION, self._station.authority
            )
            self._ledger.join(realm, peer)
            self._ledger.bind(realm, peer, self._ledger.create_strand(realm.streams[0], None, True, True))
            return self._found(realm.streams[0], self._account)

    def add_contact(self, name: str) -> Json:
        """Add a contact with whom there is no conversation yet, and return their account id."""
        with self._lock:
            contact = self._station.new_person(name)
            self._account.contacts[contact] = None
            return dict(contact.id)

    def scope(self, strand_or_realm_id: str) -> EncryptedScope:
        with self._lock:
            strand = self._ledger.strands.get(strand_or_realm_id)
            return self._scopes[arkret.scope_id(strand.stream.ref) if strand else strand_or_realm_id]

    def encrypt(self, stream: Stream) -> None:
        if self._ledger.group_of(stream) is None:
            self._found(stream, self._account)

    def _found(
        self,
        stream: Stream,
        creator: Account,
        may_commit: bool = True,
        cipher_suite: str = suite.NAME,
        october: bool = False,
    ) -> EncryptedScope:
        group = found_group(self._station, stream, Member(creator, creator.app_device), cipher_suite, october)
        scope = EncryptedScope(self._station, group, self._worker, may_commit)
        self._scopes[arkret.scope_id(stream.ref)] = scope
        if "circle_id" not in stream.ref and self._ledger.realm_of(stream).others:
            scope.cover()
        if self._running:
            scope.reconcile_devices()
        return scope

    # The worker's KeyPackages

    @property
    def packages(self) -> Counter[str]:
        """How many are in each state, where `expired` is one that ran out unclaimed."""
        with self._lock:
            return Counter(
                "expired" if p.has_expired else p.state.value for p in self._worker().packages.values()
            )

    def reject_packages(self, count: int) -> None:
        """Refuse the next `count` entries of uploads, although they are good."""
        with self._lock:
            self._worker().packages_to_reject = count

    def burn_packages(self, count: int) -> None:
        """Claim up to `count` of them, and never send a Welcome."""
        with self._lock:
            for package in [package for package in self._worker().packages.values() if package.is_usable][
                :count
            ]:
                package.state = PackageState.CLAIMED

    def expire_packages(self) -> None:
        with self._lock:
            for package in self._worker().packages.values():
                package.expires_at = 0

    def expire_claims(self, forget: bool = False) -> None:
        """No claim so far can be consumed any more. With `forget`, none can be read either."""
        with self._lock:
            for claim in self._worker().claims.values():
                claim.expires_at = 0
                if forget:
                    claim.kept_until = 0

    # Backups

    def set_recovery_policy(self, state: str) -> None:
        """`state` is a `PolicyState`. Each call makes a new version, so earlier backups are no longer current."""
        with self._lock:
            self._account.recovery.state = PolicyState(state)
            self._account.recovery.version += 1

    @property
    def root_backups(self) -> list[Json]:
        with self._lock:
            return copy.deepcopy(list(self._account.root_backups.values()))

    @property
    def unlocks(self) -> int:
        return len(self._account.unlocked_at)

    # What only a sandbox can know

    @property
    def unreadable(self) -> list[Unreadable]:
        with self._lock:
            return [found for found in self._station.unreadable if found.holder == self._account.name]

    @property
    def secrets(self) -> list[bytes]:
        """Every epoch secret and root that the holder's groups have had."""
        with self._lock:
            return [secret for scope in self._scopes.values() for secret in scope.secrets]
