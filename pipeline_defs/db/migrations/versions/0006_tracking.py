"""Offers, their history, and the rounds of checks that wrote it."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "scheduler_runs",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("completed_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("status", sa.String(32), nullable=False),
        sa.Column("items_total", sa.Integer(), server_default="0", nullable=False),
        sa.Column("items_success", sa.Integer(), server_default="0", nullable=False),
        sa.Column("items_failed", sa.Integer(), server_default="0", nullable=False),
        sa.Column("error_message", sa.Text(), nullable=True),
        sa.Column("dagster_run_id", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("scheduler_runs_pkey")),
    )
    op.create_table(
        "offers",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("item_id", sa.BigInteger(), nullable=False),
        sa.Column("identity", sa.Text(), nullable=False),
        sa.Column(
            "position", sa.Integer(), nullable=False, comment="0 is what a shopper sees first."
        ),
        sa.Column("name", sa.Text(), nullable=True),
        sa.Column("sku", sa.Text(), nullable=True),
        sa.Column("currency", sa.Text(), nullable=True),
        sa.Column("period", sa.Text(), nullable=True),
        sa.Column("billed", sa.Text(), nullable=True),
        sa.Column("per_seat", sa.Boolean(), nullable=False),
        sa.Column("unit", sa.Text(), nullable=True),
        sa.Column(
            "latest_snapshot_id",
            sa.BigInteger(),
            nullable=True,
            comment="The newest that is not marked wrong.",
        ),
        sa.Column("first_seen_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("withdrawn_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["item_id"], ["tracked_items.id"], name=op.f("offers_item_id_fkey")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("offers_pkey")),
        sa.UniqueConstraint("item_id", "identity", name=op.f("offers_item_id_identity_key")),
    )
    op.create_table(
        "price_snapshots",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("offer_id", sa.BigInteger(), nullable=False),
        sa.Column("checked_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("amount", sa.Numeric(), nullable=True, comment='Null for "contact sales".'),
        sa.Column("currency", sa.Text(), nullable=True),
        sa.Column("list_amount", sa.Numeric(), nullable=True),
        sa.Column("starting_at", sa.Boolean(), nullable=False),
        sa.Column("availability", sa.Text(), nullable=True),
        sa.Column("method", sa.Text(), nullable=False),
        sa.Column("evidence", sa.Text(), nullable=False),
        sa.Column("marked_wrong_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["offer_id"], ["offers.id"], name=op.f("price_snapshots_offer_id_fkey")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("price_snapshots_pkey")),
    )
    op.create_index(
        op.f("price_snapshots_offer_id_checked_at_idx"),
        "price_snapshots",
        ["offer_id", "checked_at"],
        unique=False,
    )
    op.create_table(
        "price_changes",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("offer_id", sa.BigInteger(), nullable=False),
        sa.Column("snapshot_id", sa.BigInteger(), nullable=True),
        sa.Column("kind", sa.String(32), nullable=False),
        sa.Column("old_amount", sa.Numeric(), nullable=True),
        sa.Column("new_amount", sa.Numeric(), nullable=True),
        sa.Column("currency", sa.Text(), nullable=True),
        sa.Column("changed_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column(
            "retracted_at",
            sa.DateTime(timezone=True),
            nullable=True,
            comment="Set when either price was marked wrong.",
        ),
        sa.ForeignKeyConstraint(
            ["offer_id"], ["offers.id"], name=op.f("price_changes_offer_id_fkey")
        ),
        sa.ForeignKeyConstraint(
            ["snapshot_id"], ["price_snapshots.id"], name=op.f("price_changes_snapshot_id_fkey")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("price_changes_pkey")),
    )
    op.create_index(
        op.f("price_changes_changed_at_idx"), "price_changes", ["changed_at"], unique=False
    )
    op.create_index(op.f("price_changes_offer_id_idx"), "price_changes", ["offer_id"], unique=False)
