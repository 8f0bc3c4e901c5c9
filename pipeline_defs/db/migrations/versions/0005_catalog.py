"""A website's sitemaps, its pages, and those chosen for daily checks."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "catalog_reads",
        sa.Column("domain_id", sa.BigInteger(), nullable=False),
        sa.Column("page_count", sa.Integer(), nullable=False),
        sa.Column("guesses_tried", sa.Integer(), server_default="0", nullable=False),
        sa.Column("discovered", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("refusal", sa.String(32), nullable=True),
        sa.Column(
            "problem",
            sa.Text(),
            nullable=True,
            comment="The first reason why this read is not complete.",
        ),
        sa.Column(
            "walk", postgresql.JSONB(), nullable=True, comment="The walk of the home page's links."
        ),
        sa.ForeignKeyConstraint(
            ["domain_id"],
            ["domains.id"],
            name=op.f("catalog_reads_domain_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("domain_id", name=op.f("catalog_reads_pkey")),
        comment="One row per website whose sitemaps are being read: where that read has got to.",
    )
    op.create_table(
        "pages",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("domain_id", sa.BigInteger(), nullable=False),
        sa.Column("url", sa.Text(collation="C"), nullable=False),
        sa.Column(
            "sitemap_id",
            sa.BigInteger(),
            nullable=True,
            comment="Null if only the home page leads to it.",
        ),
        sa.Column("first_seen_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column(
            "gone_at",
            sa.DateTime(timezone=True),
            nullable=True,
            comment="When a complete read first lacked it.",
        ),
        sa.Column("left_out", sa.Text(), nullable=True, comment="Why it is not tracked."),
        sa.Column(
            "look",
            sa.Text(),
            nullable=True,
            comment="What a look at the page itself showed it to be.",
        ),
        sa.Column("looked_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["domain_id"], ["domains.id"], name=op.f("pages_domain_id_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pages_pkey")),
        sa.UniqueConstraint("domain_id", "url", name=op.f("pages_domain_id_url_key")),
        comment="One row per URL found in a website's sitemaps or through its home page.",
    )
    op.create_table(
        "site_catalogs",
        sa.Column("domain_id", sa.BigInteger(), nullable=False),
        sa.Column("outcome", sa.String(32), nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("read_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("curated_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column(
            "item_limit",
            sa.Integer(),
            nullable=True,
            comment="The limit under which its pages were chosen.",
        ),
        sa.Column(
            "complete",
            sa.Boolean(),
            server_default="false",
            nullable=False,
            comment="Whether every file was read in full. If not, no page was marked as gone.",
        ),
        sa.Column(
            "fingerprint",
            sa.Text(),
            nullable=True,
            comment="Of all that the last read listed, if it was complete.",
        ),
        sa.ForeignKeyConstraint(
            ["domain_id"],
            ["domains.id"],
            name=op.f("site_catalogs_domain_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("domain_id", name=op.f("site_catalogs_pkey")),
        comment="One row per website whose sitemaps have been read: how the last read ended.",
    )
    op.create_table(
        "sitemaps",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("domain_id", sa.BigInteger(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column(
            "depth", sa.Integer(), server_default="0", nullable=False, comment="Indexes above it."
        ),
        sa.Column("guessed", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("status", sa.String(32), server_default="pending", nullable=False),
        sa.Column("kind", sa.Text(), nullable=True),
        sa.Column("problem", sa.Text(), nullable=True),
        sa.Column("url_count", sa.Integer(), server_default="0", nullable=False),
        sa.Column("read_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("missing_since", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["domain_id"], ["domains.id"], name=op.f("sitemaps_domain_id_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("sitemaps_pkey")),
        sa.UniqueConstraint("domain_id", "url", name=op.f("sitemaps_domain_id_url_key")),
        comment="One row per sitemap file of a website.",
    )
    op.create_table(
        "tracked_items",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("domain_id", sa.BigInteger(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("kind", sa.String(32), nullable=False),
        sa.Column("state", sa.String(32), server_default="active", nullable=False),
        sa.Column("pinned", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("retired_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("retired_reason", sa.Text(), nullable=True),
        sa.Column("title", sa.Text(), nullable=True),
        sa.Column("outcome", sa.String(32), nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("last_checked_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column(
            "last_priced_at",
            sa.DateTime(timezone=True),
            nullable=True,
            comment="The last check that found an offer.",
        ),
        sa.Column(
            "days_without_price",
            sa.Integer(),
            server_default="0",
            nullable=False,
            comment="Days in a row on which it ended as no_price or gone.",
        ),
        sa.ForeignKeyConstraint(
            ["domain_id"], ["domains.id"], name=op.f("tracked_items_domain_id_fkey")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("tracked_items_pkey")),
        sa.UniqueConstraint("url", name=op.f("tracked_items_url_key")),
        comment="One row per page that is, or was, chosen for daily checks.",
    )
    op.create_index(
        op.f("tracked_items_domain_id_idx"), "tracked_items", ["domain_id"], unique=False
    )
    op.create_table(
        "sitemap_listings",
        sa.Column("sitemap_id", sa.BigInteger(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("urls", sa.LargeBinary(), nullable=False, comment="Lines, packed with zlib."),
        sa.Column("children", postgresql.JSONB(), nullable=False),
        sa.Column("etag", sa.Text(), nullable=True),
        sa.Column("last_modified", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["sitemap_id"],
            ["sitemaps.id"],
            name=op.f("sitemap_listings_sitemap_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("sitemap_id", name=op.f("sitemap_listings_pkey")),
        comment="One row per sitemap file: what it listed, for the next read to compare with.",
    )
