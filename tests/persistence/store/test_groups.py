from dataclasses import replace

import pytest

from dispatch.model.claims import Duty
from dispatch.model.deliveries import Wait
from dispatch.model.groups import (
    EPOCH_UPDATE_REQUIRED,
    GROUP_BEHIND,
    GROUP_NOT_JOINED,
    MOST_UNOPENED_WELCOMES,
    Membership,
    PackageState,
    Standing,
    Trouble,
)
from dispatch.model.notice_rules import at_risk
from dispatch.ports.groups import GroupChange
from dispatch.ports.upkeep import Rescope
from dispatch.protocol.events import Scope
from dispatch.when.durations import DAY
from persistence.db.sealing import Keyring
from persistence.store.shared.rows import seal_scope
from persistence.store.sql_store import SqlStore
from tests.support import values
from tests.support.groups import SCOPE, joined, package, welcome

OTHER = Scope(values.content_id("realm", "other"))
TABLES = ("mls_groups", "key_packages", "welcomes")


@pytest.fixture
def alice(desk):
    return desk.add("alice", recovery_public_key=values.new_key())


@pytest.fixture
def duty(desk, alice):
    return desk.claim(alice, Duty.GROUPS)


@pytest.fixture
def member(desk, store, duty):
    """A joined group, a KeyPackage and an unopened Welcome."""
    assert store.save_packages(duty, [package(expires_at=desk.future)])
    store.keep_welcomes(duty, [welcome()])
    return store.save_group(duty, GroupChange(joined(due_at=desk.future), b"the tree"))


def counts(desk):
    return [len(desk.everything()[table]) for table in TABLES]


def plan_in_scope(desk, alice, number=1, **plan):
    delivery = desk.schedule(alice, number, **plan)
    key = desk.store.keyring.key_of(desk.everything()["holders"][0])
    desk.set(delivery, scope=seal_scope(key, delivery.lane, values.SCOPE_CHECK), scope_due_at=None)
    return desk.again(delivery)


def add_again(desk, alice, **changes):
    bundle = alice.bundle.model_copy(update=changes)
    return desk.store.save_holder(bundle, values.identity(), alice.control_realm_id)


def test_a_group_reads_back_whole_and_none_of_it_is_in_clear(desk, store, alice, duty):
    wanted = joined()

    saved = store.save_group(duty, GroupChange(wanted, b"the tree"))

    assert store.memberships(alice.id) == {SCOPE: saved}
    assert (saved.current, saved.version) == (wanted.epoch, 1)
    assert store.group_state(alice.id, saved) == b"the tree"
    assert store.membership(alice.id, OTHER) == Membership(OTHER)
    [row] = desk.everything()["mls_groups"]
    stored = row.label.encode() + row.summary + row.state
    assert [s for s in (b"the tree", wanted.epoch.root.secret, b"ak:realm", b"ak:event") if s in stored] == []


def test_a_change_of_an_outdated_version_or_under_a_lost_claim_changes_nothing(desk, store, duty, member):
    before = desk.everything(but=["duties"])
    change = GroupChange(joined(2), b"later", replace(welcome(), due_at=None), used_package="one")

    assert store.save_group(duty, change) is None
    desk.expire(duty)
    assert store.save_group(duty, replace(change, membership=joined(2, version=member.version))) is None
    assert not store.save_packages(duty, [package("two", expires_at=1)])
    assert not store.keep_welcomes(duty, [welcome("two")])
    assert not store.save_welcome(duty, change.welcome)
    assert desk.everything(but=["duties"]) == before


def test_only_the_current_epoch_is_kept_and_nothing_after_a_removal(desk, store, alice, duty, member):
    later = store.save_group(duty, GroupChange(joined(2, version=member.version), b"later"))
    scanned = store.save_group(duty, GroupChange(replace(later, read_to=99)))

    assert [store.group_state(alice.id, each) for each in (member, scanned)] == [None, b"later"]
    store.save_group(duty, GroupChange(replace(scanned, standing=Standing.REMOVED, epoch=None)))
    assert desk.everything()["mls_groups"][0].state is None


@pytest.mark.parametrize(("stale", "standing"), [(1, Standing.BEHIND), (0, Standing.JOINED)])
def test_an_ask_makes_the_group_due_and_behind_only_for_its_own_epoch(
    store, alice, duty, member, stale, standing
):
    store.ask_for_group(alice.id, SCOPE, stale_epoch=stale)

    work = store.group_work(duty, 10)
    assert [(group.standing, group.is_urgent) for group in work.groups] == [(standing, True)]
    assert work.queue_asks == 0


def test_an_ask_shortens_no_backoff(store, alice, duty, member):
    store.save_group(duty, GroupChange(replace(member, standing=Standing.BEHIND, failures=1)))

    store.ask_for_group(alice.id, SCOPE, stale_epoch=1)

    assert store.group_work(duty, 10).groups == []


def test_an_ask_for_a_group_that_we_are_not_in_has_the_queue_read(desk, store, alice, duty):
    desk.release(duty)

    store.ask_for_group(alice.id, SCOPE)

    [again] = desk.claims(Duty.GROUPS)
    assert store.group_work(again, 10).queue_asks == 1


@pytest.mark.parametrize("reason", [GROUP_NOT_JOINED, EPOCH_UPDATE_REQUIRED])
def test_installing_an_epoch_wakes_the_lane_that_waited_for_that_group(
    desk, store, alice, claim, duty, reason
):
    first, second = (plan_in_scope(desk, alice, number) for number in (1, 2))
    desk.settle(claim, first, Wait(desk.future, reason, failed=True))

    store.save_group(duty, GroupChange(joined(scope=OTHER), b"state"))
    assert desk.load(claim) == []
    store.save_group(duty, GroupChange(joined(), b"state"))
    assert desk.load(claim) == [first.id, second.id]


def test_a_wait_that_is_recorded_after_the_install_ends_at_once(desk, alice, claim, member):
    late = plan_in_scope(desk, alice, 1)
    paused = plan_in_scope(desk, alice, 2, strand="another")

    desk.settle(claim, paused, Wait(desk.future, EPOCH_UPDATE_REQUIRED, failed=True))
    desk.settle(claim, late, Wait(desk.future, GROUP_BEHIND, failed=True))

    assert desk.load(claim) == [late.id]


@pytest.mark.parametrize("is_joined", [False, True])
def test_a_look_that_is_recorded_after_the_install_warns_nobody_and_is_taken_again(
    desk, store, alice, duty, is_joined
):
    plan = plan_in_scope(desk, alice, due_at=desk.now + 9 * DAY)
    look = Rescope(
        plan, values.SCOPE_CHECK, GROUP_NOT_JOINED, desk.now + DAY, at_risk(plan, GROUP_NOT_JOINED)
    )
    if is_joined:
        store.save_group(duty, GroupChange(joined(), b"state"))

    store.record_scopes([(desk.claim(alice, Duty.SCOPES), look)])

    row = desk.row(plan)
    notices = [each for each in desk.everything()["deliveries"] if each.kind == "notice"]
    assert (row.reason, row.scope_due_at <= store.now(), len(notices)) == (
        (None, True, 0) if is_joined else (GROUP_NOT_JOINED, False, 1)
    )


def test_losing_a_group_has_its_plans_looked_at_again(desk, store, alice, duty, member):
    plan = plan_in_scope(desk, alice, due_at=desk.now + 9 * DAY)

    store.save_group(duty, GroupChange(replace(member, standing=Standing.BROKEN)))

    assert desk.row(plan).scope_due_at <= store.now()


def test_a_welcome_is_kept_once_and_may_be_acknowledged_only_once_it_is_over_or_old(desk, store, duty):
    many = [welcome(str(number)) for number in range(MOST_UNOPENED_WELCOMES + 1)]

    store.keep_welcomes(duty, many)
    desk.run(f"UPDATE welcomes SET received_at = {desk.now - DAY}")

    assert [store.keep_welcomes(duty, some) for some in (many[:-1], many)] == [True, False]
    store.save_welcome(duty, replace(many[0], delivery=None, due_at=None))
    assert [store.keep_welcomes(duty, some) for some in (many[:1], many)] == [True, False]
    assert {due.id for due in store.group_work(duty, 100).welcomes} == {each.id for each in many[1:]}


def test_a_package_that_was_used_or_retired_never_returns_to_the_stock(desk, store, duty):
    used, retired = (package(name, expires_at=desk.future) for name in ("used", "retired"))
    store.save_packages(duty, [used, retired])
    store.save_group(duty, GroupChange(joined(), b"state", used_package="used"))
    store.save_packages(duty, [replace(retired, state=PackageState.RETIRED)])

    store.save_packages(duty, [replace(each, state=PackageState.PUBLISHED) for each in (used, retired)])

    assert store.group_work(duty, 10).packages == []
    assert store.key_package(duty.holder.id, ["used", "retired"]).secret == retired.secret


def test_damaged_rows_are_set_aside(desk, store, alice, duty, member):
    desk.run("UPDATE mls_groups SET summary = state, due_at = 0")
    desk.run("UPDATE key_packages SET value = (SELECT state FROM mls_groups)")
    desk.run("UPDATE welcomes SET value = (SELECT state FROM mls_groups)")

    work = store.group_work(duty, 10)

    assert (work.groups, work.packages, work.welcomes, work.next_at) == ([], [], [], None)
    found = store.membership(alice.id, SCOPE)
    assert (found.standing, found.reason) == (Standing.BROKEN, Trouble.STATE_DAMAGED)
    assert store.save_group(duty, GroupChange(joined(version=found.version), b"anew")).current


def test_what_a_fast_clock_put_off_is_due(desk, store, duty, member):
    desk.run(f"UPDATE mls_groups SET due_at = {desk.now + 9 * DAY}")
    desk.run(f"UPDATE welcomes SET due_at = {desk.now + 9 * DAY}")

    work = store.group_work(duty, 10)

    assert (len(work.groups), len(work.welcomes)) == (1, 1)


def test_the_same_device_keeps_everything_when_its_bundle_is_added_again(desk, store, alice, member):
    add_again(desk, alice)

    assert (store.membership(alice.id, SCOPE), counts(desk)) == (member, [1, 1, 1])


def test_a_new_device_starts_with_nothing_and_the_old_claim_writes_nothing_back(
    desk, store, alice, duty, member
):
    desk.add("alice", recovery_public_key=alice.bundle.recovery_public_key)

    assert store.save_group(duty, GroupChange(joined(), b"the old device's")) is None
    assert counts(desk) == [0, 0, 0]


def test_withdrawing_consent_erases_every_secret_and_leaves_the_packages_to_be_revoked(
    desk, store, alice, member
):
    add_again(desk, alice, recovery_public_key=None)

    left = store.membership(alice.id, SCOPE)
    assert (left.standing, left.reason, left.epoch) == (Standing.REMOVED, Trouble.CONSENT_WITHDRAWN, None)
    assert desk.everything()["mls_groups"][0].state is None
    work = store.group_work(desk.claim(alice, Duty.GROUPS), 10)
    assert [(each.state, each.secret) for each in work.packages] == [(PackageState.UNWANTED, None)]
    assert work.welcomes == []


def test_removing_the_holder_removes_it_all(desk, store, alice, member):
    removed = store.remove_holder(alice.id)

    assert ([removed[table] for table in TABLES], counts(desk)) == ([1, 1, 1], [0, 0, 0])


def test_it_all_opens_under_a_rotated_master_key(desk, alice, member):
    newest = b"n" * 32
    SqlStore(desk.database, Keyring([newest, desk.master_key])).rotate_master_key()

    rotated = SqlStore(desk.database, Keyring([newest]))
    assert rotated.membership(alice.id, SCOPE) == member
    assert rotated.group_state(alice.id, member) == b"the tree"
    assert rotated.key_package(alice.id, ["one"]).secret


def test_retention_takes_old_invitations_and_lost_groups_but_no_live_one(desk, store, alice, duty, member):
    store.save_group(duty, GroupChange(Membership(OTHER, Standing.REMOVED)))
    assert store.prune_groups(10) == 0

    for table, column in zip(TABLES, ("since", "expires_at", "received_at"), strict=True):
        desk.run(f"UPDATE {table} SET {column} = {desk.now - 31 * DAY}")

    assert store.prune_groups(10) == 3
    assert list(store.memberships(alice.id)) == [SCOPE]
