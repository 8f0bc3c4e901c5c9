"""Adds site outages, retries, URL aliases and navigation, and retires duplicate items."""

import re
from collections import defaultdict

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

from pipeline_defs.db.migrate import add_columns
from pipeline_defs.db.tables.base import Timestamp, id_column, reference

revision = "0011"
down_revision = "0010"

# A copy of the list in links/sites.py, so that this migration does the same whenever it runs.
_TRACKING = re.compile(
    r"(?i)(utm_\w*|mtm_\w+|pk_(campaign|kwd|source|medium)|hsa_\w+|_hs(enc|mi)|__hs\w+|mc_[ce]id"
    r"|(g|d|fb|ms|tt|tw|y)cl(k?id|src)|[gw]braid|gad_\w+|srsltid|_g[al]|igshid|li_fat_id|mkt_tok"
    r"|trk|trackingid)(=.*)?"
)
# A site's Retry-After is now honoured for less than a day.
_CAP_RETRY_AFTER = """
    UPDATE work_items SET due_at = now() + interval '23 hours'
    WHERE status = 'queued' AND due_at > now() + interval '23 hours'
        AND split_part(waiting_for, ' ', 1) IN (
            SELECT site FROM site_paces WHERE held_until > now() + interval '23 hours'
        );
    UPDATE site_paces SET held_until = now() + interval '23 hours'
    WHERE held_until > now() + interval '23 hours'
"""


def upgrade() -> None:
    _create_tables()
    add_columns(
        "scheduler_runs",
        sa.Column(
            "enrol_after",
            sa.BigInteger,
            comment="Active items with a higher id are not yet enqueued. Null once all are.",
        ),
    )
    add_columns(
        "site_paces",
        sa.Column("held_by_status", sa.Integer, comment="The reply that asked for the pause."),
    )
    add_columns(
        "site_catalogs",
        sa.Column(
            "navigation",
            JSONB,
            comment="The linked pages that may show plans: each URL, and how it is linked.",
        ),
        sa.Column("walked_at", Timestamp, comment="When its links were followed."),
    )
    op.execute(_CAP_RETRY_AFTER)
    _retire_duplicates(op.get_bind())


def _create_tables() -> None:
    op.create_table(
        "site_outages",
        id_column(),
        reference("domain_id", "domains", ondelete="CASCADE"),
        sa.Column("reason", sa.Text, nullable=False, comment="What its home page last answered."),
        sa.Column("started_at", Timestamp, nullable=False),
        sa.Column("last_seen_at", Timestamp, nullable=False, comment="The last check that met it."),
        sa.Column("ended_at", Timestamp),
        sa.Index(
            "site_outages_open_idx", "domain_id", unique=True, postgresql_where="ended_at IS NULL"
        ),
        comment="One row per period in which a site's pages failed together with its home page.",
    )
    op.create_table(
        "check_retries",
        reference("item_id", "tracked_items", ondelete="CASCADE", primary_key=True),
        sa.Column("site", sa.Text, nullable=False),
        sa.Column("failed_at", Timestamp, nullable=False),
        sa.Column("failures", sa.Integer, nullable=False, comment="Since the daily tick."),
        sa.Column(
            "due_at", Timestamp, comment="Null once it is queued, or the day's retries are used."
        ),
        comment="One row per item whose last check had a transient failure, to retry that day.",
    )
    op.create_table(
        "stale_caches",
        reference("domain_id", "domains", ondelete="CASCADE", primary_key=True),
        sa.Column("url", sa.Text, nullable=False, comment="The page that showed it."),
        sa.Column("found_at", Timestamp, nullable=False),
        comment="One row per site that called a page unmodified although its prices had changed.",
    )
    op.create_table(
        "item_aliases",
        sa.Column("url", sa.Text, primary_key=True),
        reference("item_id", "tracked_items", ondelete="CASCADE"),
        sa.Index("item_aliases_item_id_idx", "item_id"),
        comment="One row per other address of a tracked page, such as the one that it moved from.",
    )


def _retire_duplicates(conn: sa.Connection) -> None:
    """Of items that differ only in tracking parameters, the oldest active one goes on."""
    items = sa.text("""
        SELECT id, url, pinned FROM tracked_items
        WHERE state IN ('active', 'paused')
            AND domain_id IN (SELECT domain_id FROM tracked_items WHERE url LIKE '%?%')
        ORDER BY state, id
    """)
    by_page = defaultdict(list)
    for item in conn.execute(items):
        address, _, query = item.url.partition("://")[2].removeprefix("www.").partition("?")
        pairs = (pair for pair in query.split("&") if pair and not _TRACKING.fullmatch(pair))
        by_page[address.rstrip("/"), *pairs].append(item)
    merge = sa.text("""
        WITH retired AS (
            UPDATE tracked_items
            SET state = 'retired', pinned = false, retired_at = now(), retired_reason = 'alias'
            WHERE id = :id
        ), kept AS (
            UPDATE tracked_items SET pinned = pinned OR :pinned WHERE id = :kept
        ), rules AS (
            UPDATE alert_rules SET item_id = :kept WHERE item_id = :id
        )
        INSERT INTO item_aliases (url, item_id) VALUES (:url, :kept)
    """)
    for kept, *duplicates in by_page.values():
        for duplicate in duplicates:
            conn.execute(merge, {**duplicate._asdict(), "kept": kept.id})
