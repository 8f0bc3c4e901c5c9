"""Offers, their history, and the rounds of checks that wrote it."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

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
        sa.Column(
            "dagster_run_id",
            sa.Text(),
            nullable=True,
            comment="The first run that opened it or worked on it.",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("scheduler_runs_pkey")),
        comment="One row per round of price checks, however many runs share its work.",
    )
    op.create_index(
        "scheduler_runs_running_idx",
        "scheduler_runs",
        ["id"],
        unique=False,
        postgresql_where=sa.text("status = 'running'"),
    )
    op.create_index(
        op.f("scheduler_runs_started_at_idx"), "scheduler_runs", ["started_at"], unique=False
    )
    op.create_table(
        "awaited_checks",
        sa.Column("item_id", sa.BigInteger(), nullable=False),
        sa.Column("run_id", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["item_id"],
            ["tracked_items.id"],
            name=op.f("awaited_checks_item_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["run_id"],
            ["scheduler_runs.id"],
            name=op.f("awaited_checks_run_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("item_id", "run_id", name=op.f("awaited_checks_pkey")),
        comment="One row per item that a running round has yet to count.",
    )
    op.create_index(op.f("awaited_checks_run_id_idx"), "awaited_checks", ["run_id"], unique=False)
    op.create_table(
        "check_states",
        sa.Column("item_id", sa.BigInteger(), nullable=False),
        sa.Column(
            "revision",
            sa.BigInteger(),
            nullable=False,
            comment="Counts the writes. A check that began before the latest one is not stored.",
        ),
        sa.Column(
            "read_url",
            sa.Text(),
            nullable=True,
            comment="Where its offers were last read, after redirects.",
        ),
        sa.Column(
            "read_at",
            sa.DateTime(timezone=True),
            nullable=True,
            comment="When its offers were last read from a whole page.",
        ),
        sa.Column("etag", sa.Text(), nullable=True),
        sa.Column("last_modified", sa.Text(), nullable=True),
        sa.Column(
            "unconfirmed",
            postgresql.JSONB(),
            nullable=True,
            comment="The changes that await a second check.",
        ),
        sa.Column("is_rechecking", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("gone_since", sa.DateTime(timezone=True), nullable=True),
        sa.Column(
            "missed_at",
            sa.DateTime(timezone=True),
            nullable=True,
            comment="The last check that added a day without a price.",
        ),
        sa.Column(
            "answer",
            postgresql.JSONB(),
            nullable=True,
            comment="What the model last said of it, and of which text.",
        ),
        sa.ForeignKeyConstraint(
            ["item_id"],
            ["tracked_items.id"],
            name=op.f("check_states_item_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("item_id", name=op.f("check_states_pkey")),
        comment="One row per checked item: what one check hands to the next.",
    )
    op.create_table(
        "model_questions",
        sa.Column("item_id", sa.BigInteger(), nullable=False),
        sa.Column(
            "revision", sa.BigInteger(), nullable=False, comment="Of the check that left it."
        ),
        sa.Column("template", sa.Text(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("fetched_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("etag", sa.Text(), nullable=True),
        sa.Column("last_modified", sa.Text(), nullable=True),
        sa.Column(
            "packed_html", sa.LargeBinary(), nullable=False, comment="UTF-8, packed by zlib."
        ),
        sa.Column(
            "asking_under",
            sa.Uuid(),
            nullable=True,
            comment="The lease under which it asks for its template.",
        ),
        sa.ForeignKeyConstraint(
            ["item_id"],
            ["tracked_items.id"],
            name=op.f("model_questions_item_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("item_id", name=op.f("model_questions_pkey")),
        comment="One row per fetched page that waits for the model.",
    )
    op.create_index(
        op.f("model_questions_template_idx"), "model_questions", ["template"], unique=False
    )
    op.create_table(
        "offers",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("item_id", sa.BigInteger(), nullable=False),
        sa.Column("identity", sa.Text(), nullable=False, comment="What it was last recognised by."),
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
        sa.Column(
            "latest_amount",
            sa.Numeric(),
            nullable=True,
            comment="That snapshot's amount, for sorting.",
        ),
        sa.Column("first_seen_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("withdrawn_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column(
            "sold_out", sa.Boolean(), nullable=True, comment="As of the last check that told."
        ),
        sa.Column(
            "rejected_amount",
            sa.Numeric(),
            nullable=True,
            comment="Marked wrong, and not stored again until the page has shown another.",
        ),
        sa.ForeignKeyConstraint(
            ["item_id"], ["tracked_items.id"], name=op.f("offers_item_id_fkey")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("offers_pkey")),
        sa.UniqueConstraint("item_id", "identity", name=op.f("offers_item_id_identity_key")),
        comment="One row per product variant, or per plan and billing term, of a tracked page.",
    )
    op.create_table(
        "page_recipes",
        sa.Column("item_id", sa.BigInteger(), nullable=False),
        sa.Column("template", sa.Text(), nullable=False, comment="It names the site too."),
        sa.Column(
            "recipe", postgresql.JSONB(), nullable=True, comment="Null if none could be learned."
        ),
        sa.Column("learned_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["item_id"],
            ["tracked_items.id"],
            name=op.f("page_recipes_item_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("item_id", name=op.f("page_recipes_pkey")),
        comment="One row per page that the model was asked about, with the recipe that it taught.",
    )
    op.create_index(op.f("page_recipes_template_idx"), "page_recipes", ["template"], unique=False)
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
        comment="One row per offer per check.",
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
        sa.Column("snapshot_id", sa.BigInteger(), nullable=True, comment="Null for a withdrawal."),
        sa.Column("old_snapshot_id", sa.BigInteger(), nullable=True),
        sa.Column("kind", sa.String(32), nullable=False),
        sa.Column("old_amount", sa.Numeric(), nullable=True),
        sa.Column("new_amount", sa.Numeric(), nullable=True),
        sa.Column("currency", sa.Text(), nullable=True),
        sa.Column(
            "old_currency", sa.Text(), nullable=True, comment="Set only where the currency changed."
        ),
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
            ["old_snapshot_id"],
            ["price_snapshots.id"],
            name=op.f("price_changes_old_snapshot_id_fkey"),
        ),
        sa.ForeignKeyConstraint(
            ["snapshot_id"], ["price_snapshots.id"], name=op.f("price_changes_snapshot_id_fkey")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("price_changes_pkey")),
        comment="One row per confirmed change to an offer.",
    )
    op.create_index(
        op.f("price_changes_changed_at_idx"), "price_changes", ["changed_at"], unique=False
    )
    op.create_index(op.f("price_changes_offer_id_idx"), "price_changes", ["offer_id"], unique=False)
