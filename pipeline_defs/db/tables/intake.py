"""Sources, their rows, and the links found in them."""

from enum import StrEnum

import sqlalchemy as sa

from pipeline_defs.db.tables.base import Text, Timestamp, id_column, metadata, one_of, reference


class LinkStatus(StrEnum):
    NEW = "new"
    QUEUED = "queued"


sources = sa.Table(
    "sources",
    metadata,
    id_column(),
    sa.Column("location", Text, nullable=False, unique=True),
    sa.Column("write_back", sa.Boolean, nullable=False, server_default="false"),
    sa.Column("last_read_at", Timestamp),
    sa.Column("error", Text, comment="Why the last read failed."),
)

linkedin_links = sa.Table(
    "linkedin_links",
    metadata,
    id_column(),
    sa.Column("url", Text, nullable=False),
    sa.Column(
        "url_canonical",
        Text,
        sa.Computed(
            "CASE WHEN url LIKE 'https://lnkd.in/%' THEN url ELSE lower(url) END", persisted=True
        ),
        nullable=False,
        unique=True,
    ),
    sa.Column("identity", Text, nullable=False),
    sa.Column("classification", Text),
    sa.Column("status", one_of(LinkStatus), nullable=False, server_default="new"),
    sa.Column("company_hint", Text),
    sa.Column("company_slug", Text),
    sa.Column("company", Text),
    sa.Column("website", Text),
    sa.Column("title", Text),
    sa.Column("source", Text, nullable=False),
    sa.Column("tab", Text),
    sa.Column("row", sa.Integer, nullable=False),
    sa.Column("month", Text, nullable=False),
    sa.Column("first_seen_at", Timestamp, nullable=False),
    sa.Column("extracted_at", Timestamp, nullable=False),
    reference("company_id", "companies", nullable=True, index=True),
    sa.Column("no_company_reason", Text),
)
