"""Tables of what is known about reaching sites: rate limits, robots.txt, outages and retries."""

from datetime import timedelta

import sqlalchemy as sa

from pipeline_defs.db.tables.base import Text, Timestamp, id_column, metadata, reference

# After this long, a site's last prices are no longer shown as current.
LONG_OUTAGE = timedelta(days=30)

site_paces = sa.Table(
    "site_paces",
    metadata,
    sa.Column("site", Text, primary_key=True),
    sa.Column("last_slot_at", Timestamp, nullable=False, comment="The latest turn given out."),
    sa.Column("held_until", Timestamp, comment="The end of the pause that the site asked for."),
    sa.Column("held_by_status", sa.Integer, comment="The reply that asked for the pause."),
    sa.Column(
        "strikes",
        sa.Integer,
        nullable=False,
        server_default="0",
        comment="Pauses in a row, with no success between them.",
    ),
    comment="One row per site that has been asked: when it may be asked next, by any run.",
)

robots_files = sa.Table(
    "robots_files",
    metadata,
    sa.Column("origin", Text, primary_key=True, comment="Scheme, host and port."),
    sa.Column("status", sa.Integer, nullable=False),
    sa.Column("body", Text, nullable=False),
    sa.Column("fetched_at", Timestamp, nullable=False),
    comment="One row per robots.txt, as it was last fetched.",
)

places_usage = sa.Table(
    "places_usage",
    metadata,
    sa.Column("month", Text, primary_key=True, comment="In Pacific time, as Google bills."),
    sa.Column("searches", sa.Integer, nullable=False),
    comment="One row per month in which Google's Places API was asked, by any run.",
)

site_outages = sa.Table(
    "site_outages",
    metadata,
    id_column(),
    reference("domain_id", "domains", ondelete="CASCADE"),
    sa.Column("reason", Text, nullable=False, comment="What its home page last answered."),
    sa.Column("started_at", Timestamp, nullable=False),
    sa.Column("last_seen_at", Timestamp, nullable=False, comment="The last check that met it."),
    sa.Column("ended_at", Timestamp),
    sa.Index(
        "site_outages_open_idx",
        "domain_id",
        unique=True,
        postgresql_where=sa.text("ended_at IS NULL"),
    ),
    comment="One row per period in which a site's pages failed together with its home page.",
)

check_retries = sa.Table(
    "check_retries",
    metadata,
    reference("item_id", "tracked_items", ondelete="CASCADE", primary_key=True),
    sa.Column("site", Text, nullable=False),
    sa.Column("failed_at", Timestamp, nullable=False),
    sa.Column("failures", sa.Integer, nullable=False, comment="Since the daily tick."),
    sa.Column(
        "due_at", Timestamp, comment="Null once it is queued, or the day's retries are used."
    ),
    comment="One row per item whose last check had a transient failure, to retry that day.",
)

stale_caches = sa.Table(
    "stale_caches",
    metadata,
    reference("domain_id", "domains", ondelete="CASCADE", primary_key=True),
    sa.Column("url", Text, nullable=False, comment="The page that showed it."),
    sa.Column("found_at", Timestamp, nullable=False),
    comment="One row per site that called a page unmodified although its prices had changed.",
)

item_aliases = sa.Table(
    "item_aliases",
    metadata,
    sa.Column("url", Text, primary_key=True),
    reference("item_id", "tracked_items", ondelete="CASCADE", index=True),
    comment="One row per other address of a tracked page, such as the one that it moved from.",
)

_outage = site_outages.c
IS_OPEN_OUTAGE = _outage.ended_at.is_(None)
IS_LONG_OUTAGE = IS_OPEN_OUTAGE & (_outage.last_seen_at - _outage.started_at >= LONG_OUTAGE)
SITES_LONG_DOWN = sa.select(_outage.domain_id).where(IS_LONG_OUTAGE)
