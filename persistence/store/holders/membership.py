"""What a new bundle means for the groups that a holder's device is in."""

from dataclasses import replace

from sqlalchemy import delete, select, update

from dispatch.model.bundle import Bundle
from dispatch.model.claims import Duty
from dispatch.model.groups import Membership, PackageState, Standing, Trouble
from persistence.db.database import Transaction
from persistence.db.sealing import Key, Keyring
from persistence.store.shared.groups import GROUP_COLUMNS, seal_summary, to_membership
from persistence.store.shared.locks import holder_row
from persistence.store.shared.packages import seal_package, to_package
from persistence.tables import deliveries, duties, holders, key_packages, mls_groups, root_backups, welcomes


def align_membership(tx: Transaction, keyring: Keyring, holder_id: int, bundle: Bundle) -> None:
    """MLS state belongs to one device, and is kept only while the holder consents."""
    row = holder_row(tx, holder_id)
    key = keyring.key_of(row)
    # The label also changes with the data key, under which nothing that was sealed before would open.
    device = key.label(f"member {bundle.device_id} {bundle.device_key}")
    if row.member_device not in (None, device):
        _erase(tx, holder_id)
        for table in (mls_groups, key_packages):
            tx.execute(delete(table).where(table.c.holder_id == holder_id))
    elif row.member_device is not None and bundle.recovery_public_key is None:
        _erase(tx, holder_id)
        _leave_groups(tx, key, holder_id)
        _disown_packages(tx, key, holder_id)
    if row.member_device is not None or bundle.recovery_public_key is not None:
        tx.execute(update(holders).where(holders.c.id == holder_id).values(member_device=device))
        _look_at_scopes_again(tx, holder_id)


def retry_groups(tx: Transaction, holder_id: int) -> None:
    """Whoever adds a bundle again or resumes a holder may have mended what a group was waiting for."""
    in_trouble = (mls_groups.c.holder_id == holder_id) & (mls_groups.c.standing != Standing.JOINED.value)
    tx.execute(update(mls_groups).where(in_trouble, mls_groups.c.due_at > tx.now).values(due_at=tx.now))
    put_off = (welcomes.c.holder_id == holder_id) & (welcomes.c.due_at > tx.now)
    tx.execute(update(welcomes).where(put_off).values(due_at=tx.now))


def _look_at_scopes_again(tx: Transaction, holder_id: int) -> None:
    """What stands in the way of a plan depends on the holder's consent, and on their Recovery Key."""
    its_plans = (deliveries.c.holder_id == holder_id) & (deliveries.c.duty == Duty.SEND.value)
    pending = its_plans & deliveries.c.finished_at.is_(None) & deliveries.c.frozen_at.is_(None)
    tx.execute(update(deliveries).where(pending, deliveries.c.due_at > tx.now).values(scope_due_at=tx.now))


def _erase(tx: Transaction, holder_id: int) -> None:
    # A claim that is under way is ended, or it could write back what is erased here.
    its_duty = (duties.c.holder_id == holder_id) & (duties.c.duty == Duty.GROUPS.value)
    tx.execute(update(duties).where(its_duty).values(token=None, leased_until=0, memo="{}"))
    for table in (welcomes, root_backups):
        tx.execute(delete(table).where(table.c.holder_id == holder_id))


def _leave_groups(tx: Transaction, key: Key, holder_id: int) -> None:
    """The device's leaves stay in their groups, and the rows are kept to say so if the holder consents again."""
    its_groups = mls_groups.c.holder_id == holder_id
    columns = [mls_groups.c[name] for name in GROUP_COLUMNS.split(", ")]
    for row in tx.execute(select(*columns).where(its_groups)).all():
        this_group = its_groups & (mls_groups.c.label == row.label)
        if (found := to_membership(row, key)) is None:
            tx.execute(delete(mls_groups).where(this_group))
        elif found.epoch or found.standing is not Standing.REMOVED:
            left = update(mls_groups).values(
                version=row.version + 1,
                standing=Standing.REMOVED.value,
                reason=Trouble.CONSENT_WITHDRAWN.value,
                since=tx.now,
                due_at=None,
                summary=seal_summary(key, Membership(found.scope, read_to=found.read_to)),
                state=None,
            )
            tx.execute(left.where(this_group))


def _disown_packages(tx: Transaction, key: Key, holder_id: int) -> None:
    """The keys go now. What may still be claimed is left for the groups duty to revoke."""
    its_packages = key_packages.c.holder_id == holder_id
    for row in tx.execute(select(key_packages).where(its_packages)).all():
        this_package = its_packages & (key_packages.c.ref == row.ref)
        if (package := to_package(row, key)) is None or package.state is PackageState.RETIRED:
            tx.execute(delete(key_packages).where(this_package))
        else:
            value = seal_package(key, replace(package, secret=None))
            unwanted = update(key_packages).values(state=PackageState.UNWANTED.value, value=value)
            tx.execute(unwanted.where(this_package))
