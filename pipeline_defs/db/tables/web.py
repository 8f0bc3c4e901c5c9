"""What the clients remember of each site, and of Places."""

import sqlalchemy as sa

from pipeline_defs.db.tables.base import Text, Timestamp, metadata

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
