"""A website's sitemaps, its pages, and those chosen for daily checks."""

from enum import StrEnum

import sqlalchemy as sa

from pipeline_defs.db.tables.base import Text, Timestamp, id_column, metadata, one_of, reference


class CatalogOutcome(StrEnum):
    LISTED = "listed"
    NO_SITEMAP = "no_sitemap"
    BLOCKED = "blocked"
    DISALLOWED = "disallowed"
    UNREACHABLE = "unreachable"


class ItemKind(StrEnum):
    PRICING = "pricing"
    PRODUCT = "product"


class ItemState(StrEnum):
    ACTIVE = "active"
    PAUSED = "paused"
    EXCLUDED = "excluded"
    RETIRED = "retired"


class CheckOutcome(StrEnum):
    PRICED = "priced"
    QUOTE_ONLY = "quote_only"
    NO_PRICE = "no_price"
    NEEDS_JS = "needs_js"
    BLOCKED = "blocked"
    DISALLOWED = "disallowed"
    GONE = "gone"
    WAITING_FOR_MODEL = "waiting_for_model"
    FAILED = "failed"


site_catalogs = sa.Table(
    "site_catalogs",
    metadata,
    reference("domain_id", "domains", ondelete="CASCADE", primary_key=True),
    sa.Column("outcome", one_of(CatalogOutcome), nullable=False),
    sa.Column("reason", Text),
    sa.Column("read_at", Timestamp, nullable=False),
    sa.Column("curated_at", Timestamp),
)

sitemaps = sa.Table(
    "sitemaps",
    metadata,
    id_column(),
    reference("domain_id", "domains", ondelete="CASCADE"),
    sa.Column("url", Text, nullable=False),
)

pages = sa.Table(
    "pages",
    metadata,
    id_column(),
    reference("domain_id", "domains", ondelete="CASCADE"),
    sa.Column("url", Text, nullable=False),
    sa.Column("first_seen_at", Timestamp, nullable=False),
    sa.Column("gone_at", Timestamp),
)

tracked_items = sa.Table(
    "tracked_items",
    metadata,
    id_column(),
    reference("domain_id", "domains", index=True),
    sa.Column("url", Text, nullable=False, unique=True),
    sa.Column("kind", one_of(ItemKind), nullable=False),
    sa.Column("state", one_of(ItemState), nullable=False, server_default="active"),
    sa.Column("pinned", sa.Boolean, nullable=False, server_default="false"),
    sa.Column("created_at", Timestamp, nullable=False),
    # The price check keeps the rest.
    sa.Column("title", Text),
    sa.Column("outcome", one_of(CheckOutcome)),
    sa.Column("reason", Text),
    sa.Column("last_checked_at", Timestamp),
    sa.Column("last_priced_at", Timestamp, comment="The last check that found an offer."),
    sa.Column(
        "days_without_price",
        sa.Integer,
        nullable=False,
        server_default="0",
        comment="Days in a row on which it ended as no_price or gone.",
    ),
)
