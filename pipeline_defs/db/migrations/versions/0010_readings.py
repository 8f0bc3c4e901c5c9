"""More about each offer, doubtful readings, and the page that a reading was made from."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0010"
down_revision = "0009"

# A pricing page's offers are plans, as is whatever recurs or was read from plan cards. A rate by
# the unit with no period is metered.
_TELL_KINDS = """
    UPDATE offers
    SET kind = CASE WHEN unit IS NOT NULL AND period IS NULL THEN 'usage' ELSE 'plan' END
    WHERE period IS NOT NULL
        OR item_id IN (SELECT id FROM tracked_items WHERE kind = 'pricing')
        OR latest_snapshot_id IN (
            SELECT id FROM price_snapshots WHERE method IN ('plan_card', 'plan_table')
        )
"""
# Where the currency is unknown, the sign is all that a person has to go by.
_TELL_SYMBOLS = """
    UPDATE price_snapshots SET symbol = substring(evidence FROM '[$¥￥]')
    WHERE currency IS NULL AND amount IS NOT NULL AND evidence ~ '[$¥￥]';
    UPDATE offers SET symbol = latest.symbol FROM price_snapshots AS latest
    WHERE latest.id = latest_snapshot_id AND latest.symbol IS NOT NULL
"""


def upgrade() -> None:
    _describe_offers()
    _keep_readings()
    op.execute(_TELL_KINDS)
    op.execute(_TELL_SYMBOLS)
    # So that each page is read whole, and its version kept, at its next check.
    op.execute("UPDATE check_states SET etag = NULL, last_modified = NULL")


def _describe_offers() -> None:
    for column in (
        sa.Column("kind", sa.Text(), server_default="product", nullable=False),
        sa.Column("one_time", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("symbol", sa.Text(), comment="The currency as the page last wrote it."),
        sa.Column(
            "is_dropped",
            sa.Boolean(),
            server_default="false",
            nullable=False,
            comment="At withdrawn_at it left the reading, while the page may still show it.",
        ),
    ):
        op.add_column("offers", column)
    op.create_table(
        "feature_lists",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("lines", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("feature_lists_pkey")),
        comment="One row per wording of what an offer includes. Its snapshots share the row.",
    )
    op.add_column(
        "price_snapshots",
        sa.Column("symbol", sa.Text(), comment="The currency as the page wrote it."),
    )
    op.add_column("price_snapshots", sa.Column("feature_list_id", sa.BigInteger()))
    op.create_foreign_key(
        op.f("price_snapshots_feature_list_id_fkey"),
        "price_snapshots",
        "feature_lists",
        ["feature_list_id"],
        ["id"],
    )


def _keep_readings() -> None:
    op.add_column(
        "model_questions",
        sa.Column(
            "packed_undrawn_html", sa.LargeBinary(), comment="As fetched, if a browser drew it."
        ),
    )
    op.add_column(
        "check_states",
        sa.Column(
            "read_by", sa.Text(), comment="What read its offers: the source, and its version."
        ),
    )
    op.add_column(
        "check_states",
        sa.Column(
            "best_reading",
            postgresql.JSONB(),
            comment="What the last check read but was too unsure to store.",
        ),
    )
    op.create_table(
        "page_versions",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("item_id", sa.BigInteger(), nullable=False),
        sa.Column(
            "digest", sa.Text(), nullable=False, comment="Of what it shows, whatever reads it."
        ),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("seen_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column(
            "packed_html",
            postgresql.ARRAY(sa.LargeBinary()),
            nullable=False,
            comment="As fetched, then in each state that a browser drew. UTF-8, packed by zlib.",
        ),
        sa.ForeignKeyConstraint(
            ["item_id"],
            ["tracked_items.id"],
            name=op.f("page_versions_item_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("page_versions_pkey")),
        sa.UniqueConstraint("item_id", name=op.f("page_versions_item_id_key")),
        comment="One row per pricing page: the version from which its offers were last read.",
    )
