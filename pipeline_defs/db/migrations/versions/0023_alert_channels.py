"""Alert rules for a group and for tagged channels, and deliveries that got no answer."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY

revision = "0023"
down_revision = "0022"


def upgrade() -> None:
    op.add_column(
        "alert_rules", sa.Column("group", sa.Text(), comment="Of the companies that it covers.")
    )
    for table, name, kind, default, comment in (
        ("alert_rules", "tags", ARRAY(sa.Text()), "{}", "Empty for all."),
        ("price_alerts", "tags", ARRAY(sa.Text()), "{all}", "Of channels."),
        ("alert_events", "tag", sa.Text(), "all", "Of the channels to tell."),
    ):
        column = sa.Column(name, kind, nullable=False, server_default=default, comment=comment)
        op.add_column(table, column)
    for columns in (["change_id"], ["incident_id", "kind"], ["item_id", "failing_since"]):
        name = f"alert_events_{'_'.join(columns)}"
        op.drop_constraint(op.f(f"{name}_key"), "alert_events")
        op.create_unique_constraint(op.f(f"{name}_tag_key"), "alert_events", [*columns, "tag"])
    op.create_table_comment(
        "alert_events",
        "One row per event held against the rules, and tag, so that none is told twice.",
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
