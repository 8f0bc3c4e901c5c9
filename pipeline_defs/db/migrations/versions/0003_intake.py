"""Sources, their rows, and the links found in them."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "link_events",
        sa.Column("link_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("event", sa.Text(), nullable=False),
        sa.Column("classification", sa.Text(), nullable=True),
        sa.Column("occurred_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("link_id", "event", name=op.f("link_events_pkey")),
        comment="One row per link that was classified and moved from new to queued.",
    )
    op.create_table(
        "link_sightings",
        sa.Column("link_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("month", sa.Text(), nullable=False),
        sa.Column(
            "occurrence",
            sa.Integer(),
            nullable=False,
            comment="Counts the link's rows in the source's month. Sorting leaves it be.",
        ),
        sa.Column("tab", sa.Text(), nullable=True),
        sa.Column("row", sa.Integer(), nullable=False),
        sa.Column("company_hint", sa.Text(), nullable=True),
        sa.Column("company", sa.Text(), nullable=True),
        sa.Column(
            "website", sa.Text(), nullable=True, comment="An http(s) URL, never a job board's."
        ),
        sa.Column(
            "company_slug",
            sa.Text(),
            nullable=True,
            comment="Of the LinkedIn company page in the row.",
        ),
        sa.Column("title", sa.Text(), nullable=True),
        sa.Column("notes", sa.Text(), nullable=True),
        sa.Column("first_seen_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column(
            "removed_at",
            sa.DateTime(timezone=True),
            nullable=True,
            comment="When a read first missed it.",
        ),
        sa.PrimaryKeyConstraint(
            "link_id", "source", "month", "occurrence", name=op.f("link_sightings_pkey")
        ),
        comment="One row per row in which a link stands, or once stood.",
    )
    op.create_table(
        "raw_sheet_rows",
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("month", sa.Text(), nullable=False),
        sa.Column("tab_position", sa.Integer(), nullable=False),
        sa.Column("row", sa.Integer(), nullable=False),
        sa.Column("tab", sa.Text(), nullable=True, comment="Null in a CSV file."),
        sa.Column(
            "cells",
            postgresql.JSONB(),
            nullable=False,
            comment="Their text, without any URL's query.",
        ),
        sa.Column(
            "links",
            postgresql.JSONB(),
            nullable=False,
            comment="Shown or hidden, in canonical form.",
        ),
        sa.Column("company", sa.Text(), nullable=True),
        sa.Column(
            "website", sa.Text(), nullable=True, comment="An http(s) URL, never a job board's."
        ),
        sa.Column(
            "company_slug",
            sa.Text(),
            nullable=True,
            comment="Of the LinkedIn company page in the row.",
        ),
        sa.Column("title", sa.Text(), nullable=True),
        sa.Column("notes", sa.Text(), nullable=True),
        sa.Column("extracted_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint(
            "source", "month", "tab_position", "row", name=op.f("raw_sheet_rows_pkey")
        ),
        comment="One row per row of a tab, as last read.",
    )
    op.create_table(
        "revised_links",
        sa.Column("link_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("link_id", name=op.f("revised_links_pkey")),
        comment="One row per queued link whose company must be looked at again.",
    )
    op.create_table(
        "sheet_reads",
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("month", sa.Text(), nullable=False),
        sa.Column("read_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("row_count", sa.Integer(), nullable=False),
        sa.Column("link_count", sa.Integer(), nullable=False),
        sa.Column("is_linked", sa.Boolean(), nullable=False, comment="Its links have been stored."),
        sa.PrimaryKeyConstraint("source", "month", name=op.f("sheet_reads_pkey")),
        comment="One row per source and month: the latest read of its tabs.",
    )
    op.create_table(
        "sources",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("location", sa.Text(), nullable=False),
        sa.Column("title", sa.Text(), nullable=True),
        sa.Column(
            "remembered",
            sa.Boolean(),
            server_default="false",
            nullable=False,
            comment="It was named to a command, and is read although no setting names it.",
        ),
        sa.Column("write_back", sa.Boolean(), server_default="false", nullable=False),
        sa.Column(
            "tab_months",
            postgresql.JSONB(),
            server_default="{}",
            nullable=False,
            comment="The month given to each tab, kept so that its year does not drift.",
        ),
        sa.Column(
            "sole_month",
            sa.Text(),
            nullable=True,
            comment="The month of a source that has no month tabs.",
        ),
        sa.Column("last_read_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("error", sa.Text(), nullable=True, comment="Why the last read failed."),
        sa.Column(
            "notices",
            postgresql.JSONB(),
            server_default="[]",
            nullable=False,
            comment="What the last read passed over or doubted.",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("sources_pkey")),
        sa.UniqueConstraint("location", name=op.f("sources_location_key")),
        comment="One row per spreadsheet that was ever named.",
    )
    op.create_table(
        "linkedin_links",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column(
            "url_canonical",
            sa.Text(collation="C"),
            sa.Computed(
                "CASE WHEN url LIKE 'https://lnkd.in/%' THEN url ELSE lower(url) END",
                persisted=True,
            ),
            nullable=False,
        ),
        sa.Column(
            "identity", sa.Text(), nullable=False, comment="A kind and a key, like job:4012345678."
        ),
        sa.Column("classification", sa.Text(), nullable=True, comment="job, post or unknown."),
        sa.Column("status", sa.String(32), server_default="new", nullable=False),
        sa.Column(
            "company_hint",
            sa.Text(),
            nullable=True,
            comment="The company that the URL itself names.",
        ),
        sa.Column("company", sa.Text(), nullable=True),
        sa.Column(
            "website", sa.Text(), nullable=True, comment="An http(s) URL, never a job board's."
        ),
        sa.Column(
            "company_slug",
            sa.Text(),
            nullable=True,
            comment="Of the LinkedIn company page in the row.",
        ),
        sa.Column("title", sa.Text(), nullable=True),
        sa.Column("notes", sa.Text(), nullable=True),
        sa.Column(
            "source", sa.Text(), nullable=False, comment="With tab, row, month: its first sighting."
        ),
        sa.Column("tab", sa.Text(), nullable=True),
        sa.Column("row", sa.Integer(), nullable=False),
        sa.Column("month", sa.Text(), nullable=False),
        sa.Column("first_seen_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column(
            "extracted_at",
            sa.DateTime(timezone=True),
            nullable=False,
            comment="When a sheet last showed it.",
        ),
        sa.Column("company_id", sa.BigInteger(), nullable=True),
        sa.Column("no_company_reason", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["company_id"], ["companies.id"], name=op.f("linkedin_links_company_id_fkey")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("linkedin_links_pkey")),
        sa.UniqueConstraint("url_canonical", name=op.f("linkedin_links_url_canonical_key")),
        comment="One row per LinkedIn object, however often and in whatever form it was pasted.",
        postgresql_with={"fillfactor": 45},
    )
    op.create_index(
        op.f("linkedin_links_company_id_idx"), "linkedin_links", ["company_id"], unique=False
    )
