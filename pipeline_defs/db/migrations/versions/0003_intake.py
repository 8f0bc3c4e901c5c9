"""Sources, their rows, and the links found in them."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "sources",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("location", sa.Text(), nullable=False),
        sa.Column("write_back", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("last_read_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("error", sa.Text(), nullable=True, comment="Why the last read failed."),
        sa.PrimaryKeyConstraint("id", name=op.f("sources_pkey")),
        sa.UniqueConstraint("location", name=op.f("sources_location_key")),
    )
    op.create_table(
        "linkedin_links",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column(
            "url_canonical",
            sa.Text(),
            sa.Computed(
                "CASE WHEN url LIKE 'https://lnkd.in/%' THEN url ELSE lower(url) END",
                persisted=True,
            ),
            nullable=False,
        ),
        sa.Column("identity", sa.Text(), nullable=False),
        sa.Column("classification", sa.Text(), nullable=True),
        sa.Column("status", sa.String(32), server_default="new", nullable=False),
        sa.Column("company_hint", sa.Text(), nullable=True),
        sa.Column("company_slug", sa.Text(), nullable=True),
        sa.Column("company", sa.Text(), nullable=True),
        sa.Column("website", sa.Text(), nullable=True),
        sa.Column("title", sa.Text(), nullable=True),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("tab", sa.Text(), nullable=True),
        sa.Column("row", sa.Integer(), nullable=False),
        sa.Column("month", sa.Text(), nullable=False),
        sa.Column("first_seen_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("extracted_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("company_id", sa.BigInteger(), nullable=True),
        sa.Column("no_company_reason", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["company_id"], ["companies.id"], name=op.f("linkedin_links_company_id_fkey")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("linkedin_links_pkey")),
        sa.UniqueConstraint("url_canonical", name=op.f("linkedin_links_url_canonical_key")),
    )
    op.create_index(
        op.f("linkedin_links_company_id_idx"), "linkedin_links", ["company_id"], unique=False
    )
