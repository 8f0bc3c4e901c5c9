"""Calls to the model, and the limits on them."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "model_calls",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("purpose", sa.String(32), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column(
            "slot_until",
            sa.DateTime(timezone=True),
            nullable=False,
            comment="When its reply came or, with none, when the service must have dropped it.",
        ),
        sa.Column(
            "result",
            sa.String(32),
            nullable=True,
            comment="Null in flight, or if its process died.",
        ),
        sa.Column("input_tokens", sa.Integer(), nullable=True),
        sa.Column("output_tokens", sa.Integer(), nullable=True, comment="Thinking included."),
        sa.Column("duration_secs", sa.Float(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("model_calls_pkey")),
        comment="One row per request to the model. The limits are counted from these rows.",
    )
    op.create_index(op.f("model_calls_slot_until_idx"), "model_calls", ["slot_until"], unique=False)
    op.create_table(
        "model_holds",
        sa.Column("kind", sa.String(32), nullable=False),
        sa.Column(
            "account", sa.Text(), nullable=False, comment="A digest of the key, model and URL."
        ),
        sa.Column("until", sa.DateTime(timezone=True), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("kind", "account", name=op.f("model_holds_pkey")),
        comment="One row per kind of refusal by the service, which holds back every caller.",
    )
