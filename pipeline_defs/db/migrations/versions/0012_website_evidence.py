"""What a job's address says, each lead's clues, and the count of Places searches."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0012"
down_revision = "0011"

# The least that each kind of match implied, so that stored leads weigh what they did.
_CLUES_OF_STORED_LEADS = """
    UPDATE website_leads SET clues = CAST(CASE match
        WHEN 'linkedin' THEN '["linkedin_page"]'
        WHEN 'name' THEN '["name", "slug_is_name"]'
        ELSE '["part_of_name"]'
    END AS jsonb)
"""


def upgrade() -> None:
    for column in (
        sa.Column("job_hint", sa.Text(), comment="The job title that the URL itself names."),
        sa.Column(
            "country_hint", sa.Text(), comment="The country in a job URL's host, such as de."
        ),
    ):
        op.add_column("linkedin_links", column)
    op.add_column(
        "website_leads",
        sa.Column(
            "clues",
            postgresql.JSONB(),
            nullable=False,
            server_default="[]",
            comment="Kinds of evidence.",
        ),
    )
    op.add_column(
        "website_leads",
        sa.Column("linkedin_slug", sa.Text(), comment="Of the site's own LinkedIn page."),
    )
    op.execute(_CLUES_OF_STORED_LEADS)
    op.create_table(
        "places_usage",
        sa.Column("month", sa.Text(), nullable=False, comment="In Pacific time, as Google bills."),
        sa.Column("searches", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("month", name=op.f("places_usage_pkey")),
        comment="One row per month in which Google's Places API was asked, by any run.",
    )
