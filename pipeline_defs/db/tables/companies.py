"""Companies and their websites."""

from enum import StrEnum

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB

from pipeline_defs.db.tables.base import Text, Timestamp, id_column, metadata, one_of, reference


class DomainStatus(StrEnum):
    PENDING = "pending"
    OK = "ok"
    UNREACHABLE = "unreachable"
    BLOCKED = "blocked"
    DISALLOWED = "disallowed"


class WebsiteStatus(StrEnum):
    """How a company came by its website, or why it has none."""

    GIVEN = "given"
    CHOSEN = "chosen"
    CONFIRMED = "confirmed"
    MATCHED_BY_NAME = "matched_by_name"
    SEARCHING = "searching"
    NEEDS_REVIEW = "needs_review"
    NOT_FOUND = "not_found"


domains = sa.Table(
    "domains",
    metadata,
    id_column(),
    sa.Column("site", Text, nullable=False, unique=True, comment="Host and port, without www."),
    sa.Column("url", Text, nullable=False, comment="The home page, after its redirects."),
    sa.Column("status", one_of(DomainStatus), nullable=False, server_default="pending"),
    sa.Column("reason", Text),
    sa.Column("name", Text),
    sa.Column("description", Text),
    sa.Column("language", Text),
    sa.Column("platform", Text),
    sa.Column("social_links", JSONB, nullable=False, server_default="[]"),
    sa.Column("pricing_links", JSONB, nullable=False, server_default="[]"),
    sa.Column("created_at", Timestamp, nullable=False),
    sa.Column("scanned_at", Timestamp),
)

companies = sa.Table(
    "companies",
    metadata,
    id_column(),
    sa.Column("name", Text, nullable=False),
    sa.Column("name_key", Text, nullable=False, index=True),
    sa.Column("linkedin_slug", Text),
    reference("domain_id", "domains", nullable=True, unique=True),
    sa.Column("website_status", one_of(WebsiteStatus), nullable=False),
    sa.Column("created_at", Timestamp, nullable=False),
)

deep_scans = sa.Table(
    "deep_scans",
    metadata,
    id_column(),
    reference("company_id", "companies", ondelete="CASCADE", unique=True),
    sa.Column("reason", Text),
    sa.Column("scanned_at", Timestamp, nullable=False),
)
