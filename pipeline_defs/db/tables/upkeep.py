"""Tables of incidents, metrics and the dashboard's sessions."""

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB

from pipeline_defs.db.tables.base import Text, Timestamp, id_column, metadata

incidents = sa.Table(
    "incidents",
    metadata,
    id_column(),
    sa.Column("kind", Text, nullable=False),
    sa.Column("subject", Text, nullable=False, comment="The stage, job or service concerned."),
    sa.Column("message", Text, nullable=False),
    sa.Column("opened_at", Timestamp, nullable=False),
    sa.Column("closed_at", Timestamp),
    sa.Index(
        "incidents_open_idx",
        "kind",
        "subject",
        unique=True,
        postgresql_where=sa.text("closed_at IS NULL"),
    ),
    comment="One row per spell of trouble. A kind and subject has one open row at most.",
)

metric_samples = sa.Table(
    "metric_samples",
    metadata,
    id_column(),
    sa.Column("name", Text, nullable=False),
    sa.Column("labels", JSONB, nullable=False),
    sa.Column("value", sa.Double, nullable=False),
    sa.Column("collector", Text, nullable=False),
    sa.Column("collected_at", Timestamp, nullable=False),
    sa.Index(None, "collector", "collected_at"),
    comment="One row per measurement.",
)

dashboard_sessions = sa.Table(
    "dashboard_sessions",
    metadata,
    sa.Column("digest", Text, primary_key=True),
    sa.Column("expires_at", Timestamp, nullable=False),
    comment="One row per browser that is signed in.",
)
