"""Each pricing page's last rendering, and what a check without one must leave standing."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    for column in (
        sa.Column(
            "why_incomplete", sa.Text(), comment="Why the last check lacked what a browser shows."
        ),
        sa.Column(
            "rendered_only",
            postgresql.JSONB(),
            comment="The amounts that a browser showed and the HTML did not.",
        ),
    ):
        op.add_column("check_states", column)
    op.create_table(
        "page_renderings",
        sa.Column("item_id", sa.BigInteger(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False, comment="Of the HTML that was rendered."),
        sa.Column(
            "sources",
            postgresql.JSONB(),
            nullable=False,
            comment="By URL, a digest of each script or reply that may hold its prices.",
        ),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("rendered_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column(
            "packed_html", sa.LargeBinary(), nullable=False, comment="UTF-8, packed by zlib."
        ),
        sa.ForeignKeyConstraint(
            ["item_id"],
            ["tracked_items.id"],
            name=op.f("page_renderings_item_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("item_id", name=op.f("page_renderings_pkey")),
        comment="One row per rendered pricing page, read again while the page is unchanged.",
    )
