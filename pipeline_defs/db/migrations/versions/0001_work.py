"""The one queue."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "scheduler_state",
        sa.Column("id", sa.Boolean(), server_default="true", nullable=False),
        sa.Column("paused_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column(
            "beat_at",
            sa.DateTime(timezone=True),
            nullable=True,
            comment="When Dagster's daemon last ran a sensor.",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("scheduler_state_pkey")),
        comment="One row: what the sensors last saw of the scheduler.",
    )
    op.create_table(
        "work_items",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("stage", sa.String(32), nullable=False),
        sa.Column("key", sa.BigInteger(), nullable=False, comment="The id of the row to work on."),
        sa.Column(
            "lane",
            sa.Text(),
            nullable=True,
            comment="The site that the work asks. Lanes take turns.",
        ),
        sa.Column(
            "priority", sa.Integer(), server_default="0", nullable=False, comment="Lowest first."
        ),
        sa.Column("status", sa.String(32), server_default="queued", nullable=False),
        sa.Column(
            "due_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False
        ),
        sa.Column("attempts", sa.Integer(), server_default="0", nullable=False),
        sa.Column("in_flight", sa.Boolean(), server_default="false", nullable=False),
        sa.Column(
            "suspect",
            sa.Boolean(),
            server_default="false",
            nullable=False,
            comment="It was in flight when its process died, so it is retried alone.",
        ),
        sa.Column(
            "repeat",
            sa.Boolean(),
            server_default="false",
            nullable=False,
            comment="It was enqueued again while processing.",
        ),
        sa.Column("lease_token", sa.Uuid(), nullable=True),
        sa.Column(
            "lease_holder", sa.Uuid(), nullable=True, comment="The drain that holds the lease."
        ),
        sa.Column("lease_expires_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column(
            "run_id", sa.Text(), nullable=True, comment="The Dagster run that last claimed it."
        ),
        sa.Column("outcome", sa.Text(), nullable=True),
        sa.Column(
            "failed", sa.Boolean(), nullable=True, comment="Whether its last try ended badly."
        ),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("waiting_for", sa.Text(), nullable=True),
        sa.Column(
            "finished_at",
            sa.DateTime(timezone=True),
            nullable=True,
            comment="When its last try ended.",
        ),
        sa.Column("duration_secs", sa.Float(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("work_items_pkey")),
        sa.UniqueConstraint("stage", "key", name=op.f("work_items_stage_key_key")),
        comment="One row per piece of work, reused each time that the work comes round.",
    )
    op.create_index(
        "work_items_dead_idx",
        "work_items",
        ["stage"],
        unique=False,
        postgresql_where=sa.text("status = 'dead'"),
    )
    op.create_index(
        "work_items_processing_idx",
        "work_items",
        ["lease_holder"],
        unique=False,
        postgresql_where=sa.text("status = 'processing'"),
    )
    op.create_index(
        "work_items_queued_idx",
        "work_items",
        ["stage", "priority", "id"],
        unique=False,
        postgresql_where=sa.text("status = 'queued'"),
    )
