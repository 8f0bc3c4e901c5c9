"""Alerts, briefs, and what was written back to each sheet."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "price_alerts",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("kind", sa.String(32), nullable=False),
        sa.Column("domain_id", sa.BigInteger(), nullable=True),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False, comment="Plain text."),
        sa.Column("status", sa.String(32), nullable=False),
        sa.Column("error", sa.Text(), nullable=True, comment="Why the last try failed."),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("retry_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("sent_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["domain_id"],
            ["domains.id"],
            name=op.f("price_alerts_domain_id_fkey"),
            ondelete="SET NULL",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("price_alerts_pkey")),
        comment="One row per notification: the outbox, and its history.",
    )
    op.create_index(
        op.f("price_alerts_created_at_idx"), "price_alerts", ["created_at"], unique=False
    )
    op.create_index(op.f("price_alerts_retry_at_idx"), "price_alerts", ["retry_at"], unique=False)
    op.create_table(
        "sheet_reports",
        sa.Column("source_id", sa.BigInteger(), nullable=False),
        sa.Column(
            "digest",
            sa.Text(),
            nullable=True,
            comment="Of what the tabs hold. Null if that is not known.",
        ),
        sa.Column("link_count", sa.Integer(), nullable=True),
        sa.Column("price_count", sa.Integer(), nullable=True),
        sa.Column("written_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("error", sa.Text(), nullable=True, comment="Why the last write failed."),
        sa.ForeignKeyConstraint(
            ["source_id"],
            ["sources.id"],
            name=op.f("sheet_reports_source_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("source_id", name=op.f("sheet_reports_pkey")),
        comment="One row per Google Sheet that results are written back to.",
    )
    op.create_table(
        "alert_deliveries",
        sa.Column("alert_id", sa.BigInteger(), nullable=False),
        sa.Column(
            "target", sa.Text(), nullable=False, comment="A short hash of the notification URL."
        ),
        sa.Column("delivered_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["alert_id"],
            ["price_alerts.id"],
            name=op.f("alert_deliveries_alert_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("alert_id", "target", name=op.f("alert_deliveries_pkey")),
        comment="One row per alert and service that has accepted it.",
    )
    op.create_table(
        "alert_rules",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("trigger", sa.String(32), nullable=False),
        sa.Column(
            "threshold",
            sa.Numeric(),
            nullable=True,
            comment="A percentage, a price or a number of days.",
        ),
        sa.Column("currency", sa.Text(), nullable=True, comment="Of a target price. Null for any."),
        sa.Column("company_id", sa.BigInteger(), nullable=True),
        sa.Column("item_id", sa.BigInteger(), nullable=True),
        sa.Column("delivery", sa.String(32), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["company_id"],
            ["companies.id"],
            name=op.f("alert_rules_company_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["item_id"],
            ["tracked_items.id"],
            name=op.f("alert_rules_item_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("alert_rules_pkey")),
        comment="One row per kind of event that someone wants to hear of.",
    )
    op.create_table(
        "briefed_news",
        sa.Column("company_id", sa.BigInteger(), nullable=False),
        sa.Column("kind", sa.String(32), nullable=False),
        sa.Column("key", sa.BigInteger(), nullable=False, comment="The link, item or change."),
        sa.Column("happened_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["company_id"],
            ["companies.id"],
            name=op.f("briefed_news_company_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("company_id", "kind", "key", name=op.f("briefed_news_pkey")),
        comment="One row per event that a company's latest brief took into account.",
    )
    op.create_table(
        "company_briefs",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("company_id", sa.BigInteger(), nullable=False),
        sa.Column(
            "text", sa.Text(), nullable=False, comment="Plain text, with citations like [1]."
        ),
        sa.Column(
            "citations",
            postgresql.JSONB(),
            nullable=False,
            comment="Each: number, kind, date, text, url.",
        ),
        sa.Column("method", sa.String(32), nullable=False),
        sa.Column(
            "note", sa.Text(), nullable=True, comment="Why the model's wording was not used."
        ),
        sa.Column("written_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["company_id"],
            ["companies.id"],
            name=op.f("company_briefs_company_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("company_briefs_pkey")),
        comment="One row per short, cited account of what a company did lately.",
    )
    op.create_index(
        op.f("company_briefs_company_id_idx"), "company_briefs", ["company_id"], unique=False
    )
    op.create_table(
        "alert_events",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("kind", sa.String(32), nullable=False),
        sa.Column("change_id", sa.BigInteger(), nullable=True),
        sa.Column("incident_id", sa.BigInteger(), nullable=True),
        sa.Column("item_id", sa.BigInteger(), nullable=True),
        sa.Column("failing_since", sa.DateTime(timezone=True), nullable=True),
        sa.Column(
            "delivery", sa.String(32), nullable=True, comment="Null if no rule asked for it."
        ),
        sa.Column("noted_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("alert_id", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(
            ["alert_id"],
            ["price_alerts.id"],
            name=op.f("alert_events_alert_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["change_id"],
            ["price_changes.id"],
            name=op.f("alert_events_change_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["item_id"],
            ["tracked_items.id"],
            name=op.f("alert_events_item_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("alert_events_pkey")),
        sa.UniqueConstraint("change_id", name=op.f("alert_events_change_id_key")),
        sa.UniqueConstraint("incident_id", "kind", name=op.f("alert_events_incident_id_kind_key")),
        sa.UniqueConstraint(
            "item_id", "failing_since", name=op.f("alert_events_item_id_failing_since_key")
        ),
        comment="One row per event held against the rules, so that none is told twice.",
    )
    op.create_index(op.f("alert_events_alert_id_idx"), "alert_events", ["alert_id"], unique=False)
    op.create_index(op.f("alert_events_noted_at_idx"), "alert_events", ["noted_at"], unique=False)
    op.create_index(
        "alert_events_waiting_idx",
        "alert_events",
        ["id"],
        unique=False,
        postgresql_where=sa.text("delivery IS NOT NULL AND alert_id IS NULL"),
    )
