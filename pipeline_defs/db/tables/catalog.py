"""Tables of a website's sitemaps, its pages, and the pages chosen for daily checks."""

from enum import StrEnum

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB

from pipeline_defs.db.tables.base import (
    Text,
    Timestamp,
    flag,
    id_column,
    metadata,
    one_of,
    reference,
)


class CatalogOutcome(StrEnum):
    LISTED = "listed"
    NO_SITEMAP = "no_sitemap"
    BLOCKED = "blocked"
    DISALLOWED = "disallowed"
    UNREACHABLE = "unreachable"


class SitemapStatus(StrEnum):
    PENDING = "pending"
    READ = "read"
    PARTIAL = "partial"
    FAILED = "failed"
    MISSING = "missing"  # A 404, or a web page in its place.
    DUPLICATE = "duplicate"  # Another sitemap redirects to it, and was read in its stead.
    UNLISTED = "unlisted"  # The latest read has not come across it.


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
    sa.Column("item_limit", sa.Integer, comment="The limit under which its pages were chosen."),
    flag("complete", "Whether every file was read in full. If not, no page was marked as gone."),
    sa.Column("fingerprint", Text, comment="Of all that the last read listed, if it was complete."),
    sa.Column(
        "navigation",
        JSONB,
        comment="The linked pages that may show plans: each URL, and how it is linked.",
    ),
    sa.Column("walked_at", Timestamp, comment="When its links were followed."),
    comment="One row per website whose sitemaps have been read: how the last read ended.",
)

catalog_reads = sa.Table(
    "catalog_reads",
    metadata,
    reference("domain_id", "domains", ondelete="CASCADE", primary_key=True),
    sa.Column("page_count", sa.Integer, nullable=False),
    sa.Column("guesses_tried", sa.Integer, nullable=False, server_default="0"),
    flag("discovered"),
    sa.Column("refusal", one_of(CatalogOutcome)),
    sa.Column("problem", Text, comment="The first reason why this read is not complete."),
    sa.Column("walk", JSONB(none_as_null=True), comment="The walk of the home page's links."),
    comment="One row per website whose sitemaps are being read: where that read has got to.",
)

sitemaps = sa.Table(
    "sitemaps",
    metadata,
    id_column(),
    reference("domain_id", "domains", ondelete="CASCADE"),
    sa.Column("url", Text, nullable=False),
    sa.Column("depth", sa.Integer, nullable=False, server_default="0", comment="Indexes above it."),
    flag("guessed"),
    sa.Column("status", one_of(SitemapStatus), nullable=False, server_default="pending"),
    sa.Column("kind", Text),
    sa.Column("problem", Text),
    sa.Column("url_count", sa.Integer, nullable=False, server_default="0"),
    sa.Column("read_at", Timestamp),
    sa.Column("missing_since", Timestamp),
    sa.UniqueConstraint("domain_id", "url"),
    comment="One row per sitemap file of a website.",
)

sitemap_listings = sa.Table(
    "sitemap_listings",
    metadata,
    reference("sitemap_id", "sitemaps", ondelete="CASCADE", primary_key=True),
    sa.Column("digest", Text, nullable=False),
    sa.Column("urls", sa.LargeBinary, nullable=False, comment="Lines, packed with zlib."),
    sa.Column("children", JSONB, nullable=False),
    sa.Column("etag", Text),
    sa.Column("last_modified", Text),
    comment="One row per sitemap file: what it listed, for the next read to compare with.",
)

pages = sa.Table(
    "pages",
    metadata,
    id_column(),
    reference("domain_id", "domains", ondelete="CASCADE"),
    sa.Column("url", sa.Text(collation="C"), nullable=False),  # Byte order indexes fastest.
    # No foreign key: its check would run once for each of a million rows.
    sa.Column("sitemap_id", sa.BigInteger, comment="Null if only the home page leads to it."),
    sa.Column("first_seen_at", Timestamp, nullable=False),
    sa.Column("gone_at", Timestamp, comment="When a complete read first lacked it."),
    sa.Column("left_out", Text, comment="Why it is not tracked."),
    sa.Column("look", Text, comment="What a look at the page itself showed it to be."),
    sa.Column("looked_at", Timestamp),
    sa.UniqueConstraint("domain_id", "url"),
    comment="One row per URL found in a website's sitemaps or through its home page.",
)

tracked_items = sa.Table(
    "tracked_items",
    metadata,
    id_column(),
    reference("domain_id", "domains", index=True),
    sa.Column("url", Text, nullable=False, unique=True),
    sa.Column("kind", one_of(ItemKind), nullable=False),
    sa.Column("state", one_of(ItemState), nullable=False, server_default="active"),
    flag("pinned"),
    sa.Column("created_at", Timestamp, nullable=False),
    sa.Column("retired_at", Timestamp),
    sa.Column("retired_reason", Text),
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
    comment="One row per page that is, or was, chosen for daily checks.",
)
