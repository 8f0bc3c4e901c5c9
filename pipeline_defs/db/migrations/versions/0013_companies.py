"""Lets companies be archived, merged and grouped, and stores the evidence for their websites."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

from pipeline_defs.db.migrate import add_columns
from pipeline_defs.db.tables.base import flag, reference

revision = "0013"
down_revision = "0012"

# The least that each kind of match implied, so that stored leads weigh what they did.
_CLUES_OF_STORED_LEADS = """
    UPDATE website_leads SET clues = CAST(CASE match
        WHEN 'linkedin' THEN '["linkedin_page"]'
        WHEN 'name' THEN '["name", "slug_is_name"]'
        ELSE '["part_of_name"]'
    END AS jsonb)
"""
_DESCRIBE_COMPANIES = """
    UPDATE companies SET first_name_key = name_key,
        is_added = NOT EXISTS (SELECT FROM company_mentions WHERE company_id = companies.id);
    UPDATE companies SET website_status = 'chosen' WHERE is_added AND domain_id > 0
"""
_REMEMBER_SITES = """
    INSERT INTO company_sites
    SELECT site, min(company_id) FROM company_mentions WHERE site IS NOT NULL GROUP BY site
"""


def upgrade() -> None:
    _add_columns()
    _create_tables()
    for statement in (_CLUES_OF_STORED_LEADS, _DESCRIBE_COMPANIES, _REMEMBER_SITES):
        op.execute(statement)


def _add_columns() -> None:
    add_columns(
        "companies",
        sa.Column("state", sa.String(32), nullable=False, server_default="active"),
        sa.Column("first_name_key", sa.Text, comment="Matches a restored row to it."),
        flag("is_added", "By hand."),
        flag("is_renamed", "By hand."),
        sa.Column("groups", ARRAY(sa.Text), nullable=False, server_default="{}"),
        flag("is_regrouped", "By hand."),
        flag("is_own", "The user's own company."),
        sa.Column("currency", sa.Text, comment="What a person says that its bare signs mean."),
    )
    op.create_index("companies_first_name_key_idx", "companies", ["first_name_key"])
    op.create_index(
        "companies_own_idx", "companies", ["is_own"], unique=True, postgresql_where="is_own"
    )
    add_columns(
        "company_mentions",
        sa.Column("merged_from_id", sa.BigInteger, comment="The merged company that it names."),
        flag("is_stale", "Its row has been edited since, so it is no evidence."),
    )
    add_columns(
        "website_leads",
        sa.Column(
            "clues", JSONB, nullable=False, server_default="[]", comment="Kinds of evidence."
        ),
        sa.Column("linkedin_slug", sa.Text, comment="Of the site's own LinkedIn page."),
    )


def _create_tables() -> None:
    op.create_table(
        "company_merges",
        reference("company_id", "companies", primary_key=True),
        reference("into_id", "companies"),
        reference("domain_id", "domains", nullable=True, comment="The website that it had."),
        sa.Column("website_status", sa.String(32), nullable=False),
        sa.Column(
            "by_person", sa.Boolean, nullable=False, comment="If not, they shared a website."
        ),
        sa.Index("company_merges_into_id_idx", "into_id"),
        comment="One row per merged company: where it points, and what an undo gives back.",
    )
    op.create_table(
        "company_sites",
        sa.Column("site", sa.Text, primary_key=True),
        reference("company_id", "companies"),
        sa.Index("company_sites_company_id_idx", "company_id"),
        comment="One row per site that a row ever gave, with the company that it goes back to.",
    )
    op.create_table(
        "listed_pages",
        reference("company_id", "companies", primary_key=True),
        sa.Column("url", sa.Text, primary_key=True),
        reference("item_id", "tracked_items", ondelete="CASCADE"),
        sa.Column(
            "was_pinned", sa.Boolean, nullable=False, comment="A person had pinned it before."
        ),
        comment="One row per page that is pinned because a Pricing page cell names it.",
    )
    op.create_table(
        "places_usage",
        sa.Column("month", sa.Text, primary_key=True, comment="In Pacific time, as Google bills."),
        sa.Column("searches", sa.Integer, nullable=False),
        comment="One row per month in which Google's Places API was asked, by any run.",
    )
