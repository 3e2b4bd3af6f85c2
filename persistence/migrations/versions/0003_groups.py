"""Membership of encrypted scopes: groups, KeyPackages and Welcomes, and the duty that looks after them."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_Name = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def _holder_id() -> sa.Column[int]:
    return sa.Column(
        "holder_id", sa.BigInteger, sa.ForeignKey("holders.id", ondelete="CASCADE"), primary_key=True
    )


def upgrade() -> None:
    op.add_column("holders", sa.Column("member_device", sa.Text))
    op.add_column("holders", sa.Column("queue_asks", sa.BigInteger, nullable=False, server_default="0"))

    op.create_table(
        "mls_groups",
        _holder_id(),
        sa.Column("label", _Name, primary_key=True),
        sa.Column("version", sa.Integer, nullable=False, server_default="0"),
        sa.Column("standing", sa.Text, nullable=False),
        sa.Column("reason", sa.Text),
        sa.Column("since", sa.BigInteger, nullable=False),
        sa.Column("due_at", sa.BigInteger),
        sa.Column("urgent", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("failures", sa.Integer, nullable=False, server_default="0"),
        sa.Column("summary", sa.LargeBinary, nullable=False),
        sa.Column("state", sa.LargeBinary),
    )
    in_trouble = sa.text("standing <> 'joined'")
    op.create_index(
        "mls_groups_in_trouble", "mls_groups", ["since"], postgresql_where=in_trouble, sqlite_where=in_trouble
    )

    op.create_table(
        "key_packages",
        _holder_id(),
        sa.Column("ref", _Name, primary_key=True),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("expires_at", sa.BigInteger, nullable=False),
        sa.Column("value", sa.LargeBinary, nullable=False),
    )
    op.create_index("key_packages_expiry", "key_packages", ["expires_at"])

    op.create_table(
        "welcomes",
        _holder_id(),
        sa.Column("label", _Name, primary_key=True),
        sa.Column("received_at", sa.BigInteger, nullable=False),
        sa.Column("due_at", sa.BigInteger),
        sa.Column("value", sa.LargeBinary, nullable=False),
    )
    op.create_index("welcomes_received", "welcomes", ["received_at"])

    # No holder has consented yet, so the duty sleeps until a bundle is added again.
    op.execute("INSERT INTO duties (holder_id, duty) SELECT id, 'groups' FROM holders")
