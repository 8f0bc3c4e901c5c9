"""Offers, their history, and the rounds of checks that wrote it."""

from enum import StrEnum

import sqlalchemy as sa

from pipeline_defs.db.tables.base import Text, Timestamp, id_column, metadata, one_of, reference


class RunStatus(StrEnum):
    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"


class ChangeKind(StrEnum):
    PRICE_UP = "price_up"
    PRICE_DOWN = "price_down"
    OFFER_ADDED = "offer_added"
    OFFER_WITHDRAWN = "offer_withdrawn"
    NOW_QUOTE_ONLY = "now_quote_only"
    OUT_OF_STOCK = "out_of_stock"
    BACK_IN_STOCK = "back_in_stock"
    CURRENCY_CHANGED = "currency_changed"


scheduler_runs = sa.Table(
    "scheduler_runs",
    metadata,
    id_column(),
    sa.Column("started_at", Timestamp, nullable=False),
    sa.Column("completed_at", Timestamp),
    sa.Column("status", one_of(RunStatus), nullable=False),
    sa.Column("items_total", sa.Integer, nullable=False, server_default="0"),
    sa.Column("items_success", sa.Integer, nullable=False, server_default="0"),
    sa.Column("items_failed", sa.Integer, nullable=False, server_default="0"),
    sa.Column("error_message", Text),
    sa.Column("dagster_run_id", Text),
)

offers = sa.Table(
    "offers",
    metadata,
    id_column(),
    reference("item_id", "tracked_items"),
    sa.Column("identity", Text, nullable=False),
    sa.Column("position", sa.Integer, nullable=False, comment="0 is what a shopper sees first."),
    sa.Column("name", Text),
    sa.Column("sku", Text),
    sa.Column("currency", Text),
    sa.Column("period", Text),
    sa.Column("billed", Text),
    sa.Column("per_seat", sa.Boolean, nullable=False),
    sa.Column("unit", Text),
    sa.Column("latest_snapshot_id", sa.BigInteger, comment="The newest that is not marked wrong."),
    sa.Column("first_seen_at", Timestamp, nullable=False),
    sa.Column("withdrawn_at", Timestamp),
    sa.UniqueConstraint("item_id", "identity"),
)

price_snapshots = sa.Table(
    "price_snapshots",
    metadata,
    id_column(),
    reference("offer_id", "offers"),
    sa.Column("checked_at", Timestamp, nullable=False),
    sa.Column("amount", sa.Numeric, comment='Null for "contact sales".'),
    sa.Column("currency", Text),
    sa.Column("list_amount", sa.Numeric),
    sa.Column("starting_at", sa.Boolean, nullable=False),
    sa.Column("availability", Text),
    sa.Column("method", Text, nullable=False),
    sa.Column("evidence", Text, nullable=False),
    sa.Column("marked_wrong_at", Timestamp),
    sa.Index(None, "offer_id", "checked_at"),
)

price_changes = sa.Table(
    "price_changes",
    metadata,
    id_column(),
    reference("offer_id", "offers", index=True),
    reference("snapshot_id", "price_snapshots", nullable=True),
    sa.Column("kind", one_of(ChangeKind), nullable=False),
    sa.Column("old_amount", sa.Numeric),
    sa.Column("new_amount", sa.Numeric),
    sa.Column("currency", Text),
    sa.Column("changed_at", Timestamp, nullable=False, index=True),
    sa.Column("retracted_at", Timestamp, comment="Set when either price was marked wrong."),
)
