"""Adds alert channels, exchange rates, and the dashboard's sessions and dismissals."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY

from pipeline_defs.db.migrate import add_columns
from pipeline_defs.db.tables.base import Timestamp, flag

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    _extend_alerts()
    op.create_table(
        "exchange_rates",
        sa.Column("day", sa.Date, primary_key=True),
        sa.Column("currency", sa.Text, primary_key=True),
        sa.Column("per_euro", sa.Numeric, nullable=False),
        comment="One row per currency and day: the European Central Bank's reference rate.",
    )
    op.create_table(
        "dashboard_sessions",
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("expires_at", Timestamp, nullable=False),
        comment="One row per browser that is signed in.",
    )
    op.create_table(
        "dismissals",
        sa.Column("kind", sa.Text, primary_key=True),
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column(
            "state", sa.Text, nullable=False, comment="The entry returns once this is different."
        ),
        comment="One row per entry of Needs attention that a person has dismissed.",
    )
    add_columns(
        "scheduler_state",
        flag(
            "is_pause_restored",
            "Pause came from a backup, and Dagster's schedule is yet to be stopped.",
        ),
    )


def _extend_alerts() -> None:
    add_columns(
        "alert_rules",
        sa.Column(
            "merged_from_id", sa.BigInteger, comment="The merged company that it was set for."
        ),
        sa.Column("group", sa.Text, comment="Of the companies that it covers."),
    )
    for table, name, kind, default, comment in (
        ("alert_rules", "tags", ARRAY(sa.Text), "{}", "Empty for all."),
        ("price_alerts", "tags", ARRAY(sa.Text), "{all}", "Of channels."),
        ("alert_events", "tag", sa.Text, "all", "Of the channels to notify."),
    ):
        column = sa.Column(name, kind, nullable=False, server_default=default, comment=comment)
        op.add_column(table, column)
    for columns in (["change_id"], ["incident_id", "kind"], ["item_id", "failing_since"]):
        name = f"alert_events_{'_'.join(columns)}"
        op.drop_constraint(op.f(f"{name}_key"), "alert_events")
        op.create_unique_constraint(op.f(f"{name}_tag_key"), "alert_events", [*columns, "tag"])
    op.create_table_comment(
        "alert_events",
        "One row per event checked against the rules, and tag, so that none is sent twice.",
    )
    op.alter_column(
        "alert_deliveries",
        "delivered_at",
        nullable=True,
        comment="Null if the service did not answer.",
    )
    op.create_table_comment(
        "alert_deliveries", "One row per alert and service that has accepted it, or may have."
    )
    # Any rule used to replace both defaults. Whoever asked for no changes must still get none.
    op.execute("""
        INSERT INTO alert_rules (trigger, delivery, created_at)
        SELECT 'any_change', 'off', min(created_at) FROM alert_rules
        HAVING bool_and(trigger IN ('failing', 'incidents'))
    """)
