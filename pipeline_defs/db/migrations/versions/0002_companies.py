"""Companies and their websites."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "domains",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("site", sa.Text(), nullable=False, comment="Host and port, without www."),
        sa.Column("url", sa.Text(), nullable=False, comment="The home page, after its redirects."),
        sa.Column(
            "given_url",
            sa.Text(),
            nullable=True,
            comment="The address as it was given, if that had a path.",
        ),
        sa.Column("status", sa.String(32), server_default="pending", nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("redirects_to_id", sa.BigInteger(), nullable=True),
        sa.Column("name", sa.Text(), nullable=True),
        sa.Column("description", sa.Text(), nullable=True),
        sa.Column("language", sa.Text(), nullable=True),
        sa.Column("platform", sa.Text(), nullable=True),
        sa.Column("social_links", postgresql.JSONB(), server_default="[]", nullable=False),
        sa.Column("pricing_links", postgresql.JSONB(), server_default="[]", nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("scanned_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["redirects_to_id"], ["domains.id"], name=op.f("domains_redirects_to_id_fkey")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("domains_pkey")),
        sa.UniqueConstraint("site", name=op.f("domains_site_key")),
        comment="One row per website, with what its home page says of it.",
    )
    op.create_table(
        "companies",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column(
            "name_key",
            sa.Text(),
            nullable=False,
            comment="The name without case, accents, punctuation or legal form.",
        ),
        sa.Column("linkedin_slug", sa.Text(), nullable=True),
        sa.Column("domain_id", sa.BigInteger(), nullable=True),
        sa.Column("website_status", sa.String(32), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["domain_id"], ["domains.id"], name=op.f("companies_domain_id_fkey")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("companies_pkey")),
        sa.UniqueConstraint("domain_id", name=op.f("companies_domain_id_key")),
        comment="One row per company behind one or more links, or behind a site tracked directly.",
    )
    op.create_index(op.f("companies_name_key_idx"), "companies", ["name_key"], unique=False)
    op.create_table(
        "company_mentions",
        sa.Column("link_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("company_id", sa.BigInteger(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column(
            "name_rank", sa.Integer(), nullable=False, comment="The lowest names the company."
        ),
        sa.Column("name_key", sa.Text(), nullable=True),
        sa.Column("linkedin_slug", sa.Text(), nullable=True),
        sa.Column("site", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["company_id"], ["companies.id"], name=op.f("company_mentions_company_id_fkey")
        ),
        sa.PrimaryKeyConstraint("link_id", name=op.f("company_mentions_pkey")),
        comment="One row per link that names a company, with what it says in comparable form.",
    )
    op.create_index(
        op.f("company_mentions_company_id_idx"), "company_mentions", ["company_id"], unique=False
    )
    op.create_index(
        op.f("company_mentions_linkedin_slug_idx"),
        "company_mentions",
        ["linkedin_slug"],
        unique=False,
    )
    op.create_index(
        op.f("company_mentions_name_key_idx"), "company_mentions", ["name_key"], unique=False
    )
    op.create_index(op.f("company_mentions_site_idx"), "company_mentions", ["site"], unique=False)
    op.create_table(
        "deep_scans",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("company_id", sa.BigInteger(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column(
            "sources", sa.Text(), nullable=False, comment="The sources of leads that were set up."
        ),
        sa.Column(
            "awaits_model",
            sa.Boolean(),
            nullable=False,
            comment="Only the model is still to be asked.",
        ),
        sa.Column("scanned_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column(
            "next_scan_at",
            sa.DateTime(timezone=True),
            nullable=False,
            comment="If it still has no website.",
        ),
        sa.ForeignKeyConstraint(
            ["company_id"],
            ["companies.id"],
            name=op.f("deep_scans_company_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("deep_scans_pkey")),
        sa.UniqueConstraint("company_id", name=op.f("deep_scans_company_id_key")),
        comment="One row per search for the website of a company whose rows name none.",
    )
    op.create_table(
        "website_leads",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("company_id", sa.BigInteger(), nullable=False),
        sa.Column("site", sa.Text(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("title", sa.Text(), nullable=True),
        sa.Column("source", sa.String(32), nullable=False),
        sa.Column("place_id", sa.Text(), nullable=True),
        sa.Column("match", sa.String(32), nullable=False),
        sa.Column("evidence", sa.Text(), nullable=False),
        sa.Column(
            "decision", sa.String(32), nullable=True, comment="A person's, which no scan overrides."
        ),
        sa.Column("checked_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["company_id"],
            ["companies.id"],
            name=op.f("website_leads_company_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("website_leads_pkey")),
        sa.UniqueConstraint("company_id", "site", name=op.f("website_leads_company_id_site_key")),
        comment="One row per site that may be a company's, with what the site itself showed.",
    )
