"""Tables of alerts, exchange rates, briefs, and what was written back to each sheet."""

from enum import StrEnum

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

from pipeline_defs.db.tables.base import Text, Timestamp, id_column, metadata, one_of, reference


class Trigger(StrEnum):
    ANY_CHANGE = "any_change"
    PERCENT = "percent"
    TARGET_PRICE = "target_price"
    BACK_IN_STOCK = "back_in_stock"
    PLANS = "plans"
    RENAMED = "renamed"
    TERMS_CHANGED = "terms_changed"
    PAGE_CHANGED = "page_changed"
    PRICE_TEST = "price_test"
    FAILING = "failing"
    INCIDENTS = "incidents"


class Delivery(StrEnum):
    AT_ONCE = "at_once"
    DIGEST = "digest"
    OFF = "off"  # Only of a rule that turns a default rule off.


class AlertKind(StrEnum):
    CHANGES = "changes"
    FAILING = "failing"
    INCIDENTS = "incidents"
    DIGEST = "digest"
    REPORT = "report"


class AlertStatus(StrEnum):
    PENDING = "pending"
    SENT = "sent"
    RETRYING = "retrying"
    FAILED = "failed"
    DISMISSED = "dismissed"  # It was not delivered, and a person has seen that.
    RECORDED = "recorded"  # There was no notification URL to send it to.
    RETRACTED = "retracted"  # All its changes were retracted before it went out.


class EventKind(StrEnum):
    CHANGE = "change"
    FAILING = "failing"
    INCIDENT_OPENED = "incident_opened"
    INCIDENT_CLOSED = "incident_closed"


class NewsKind(StrEnum):
    JOB = "job"
    POST = "post"
    LAUNCH = "launch"
    PRICE = "price"


class BriefMethod(StrEnum):
    TEMPLATE = "template"
    MODEL = "model"


alert_rules = sa.Table(
    "alert_rules",
    metadata,
    id_column(),
    sa.Column("trigger", one_of(Trigger), nullable=False),
    sa.Column("threshold", sa.Numeric, comment="A percentage, a price or a number of days."),
    sa.Column("currency", Text, comment="Of a target price. Null for any."),
    reference("company_id", "companies", ondelete="CASCADE", nullable=True),
    reference("item_id", "tracked_items", ondelete="CASCADE", nullable=True),
    sa.Column("delivery", one_of(Delivery), nullable=False),
    sa.Column("created_at", Timestamp, nullable=False),
    sa.Column("merged_from_id", sa.BigInteger, comment="The merged company that it was set for."),
    sa.Column("group", Text, comment="Of the companies that it covers."),
    sa.Column("tags", ARRAY(Text), nullable=False, server_default="{}", comment="Empty for all."),
    comment="One row per kind of event that someone wants to hear of.",
)

price_alerts = sa.Table(
    "price_alerts",
    metadata,
    id_column(),
    sa.Column("kind", one_of(AlertKind), nullable=False),
    reference("domain_id", "domains", ondelete="SET NULL", nullable=True),
    sa.Column("title", Text, nullable=False),
    sa.Column("body", Text, nullable=False, comment="Plain text."),
    sa.Column("status", one_of(AlertStatus), nullable=False),
    sa.Column("error", Text, comment="Why the last try failed."),
    sa.Column("created_at", Timestamp, nullable=False, index=True),
    sa.Column("retry_at", Timestamp, index=True),
    sa.Column("sent_at", Timestamp),
    sa.Column("tags", ARRAY(Text), nullable=False, server_default="{all}", comment="Of channels."),
    comment="One row per notification: the outbox, and its history.",
)
IS_UNDELIVERED = price_alerts.c.status.in_([AlertStatus.RETRYING, AlertStatus.FAILED])

alert_events = sa.Table(
    "alert_events",
    metadata,
    id_column(),
    sa.Column("kind", one_of(EventKind), nullable=False),
    reference("change_id", "price_changes", ondelete="CASCADE", nullable=True),
    # No foreign key: an incident is gone when upkeep prunes it, and its table is made later.
    sa.Column("incident_id", sa.BigInteger),
    reference("item_id", "tracked_items", ondelete="CASCADE", nullable=True),
    sa.Column("failing_since", Timestamp),
    sa.Column("delivery", one_of(Delivery), comment="Null if no rule asked for it."),
    sa.Column("noted_at", Timestamp, nullable=False, index=True),
    reference("alert_id", "price_alerts", ondelete="CASCADE", nullable=True, index=True),
    sa.Column(
        "tag", Text, nullable=False, server_default="all", comment="Of the channels to notify."
    ),
    sa.UniqueConstraint("change_id", "tag"),
    sa.UniqueConstraint("incident_id", "kind", "tag"),
    sa.UniqueConstraint("item_id", "failing_since", "tag"),
    sa.Index(
        "alert_events_waiting_idx",
        "id",
        postgresql_where=sa.text("delivery IS NOT NULL AND alert_id IS NULL"),
    ),
    comment="One row per event checked against the rules, and tag, so that none is sent twice.",
)

alert_deliveries = sa.Table(
    "alert_deliveries",
    metadata,
    reference("alert_id", "price_alerts", ondelete="CASCADE", primary_key=True),
    sa.Column("target", Text, primary_key=True, comment="A short hash of the notification URL."),
    sa.Column("delivered_at", Timestamp, comment="Null if the service did not answer."),
    comment="One row per alert and service that has accepted it, or may have.",
)

exchange_rates = sa.Table(
    "exchange_rates",
    metadata,
    sa.Column("day", sa.Date, primary_key=True),
    sa.Column("currency", Text, primary_key=True),
    sa.Column("per_euro", sa.Numeric, nullable=False),
    comment="One row per currency and day: the European Central Bank's reference rate.",
)

company_briefs = sa.Table(
    "company_briefs",
    metadata,
    id_column(),
    reference("company_id", "companies", ondelete="CASCADE", index=True),
    sa.Column("text", Text, nullable=False, comment="Plain text, with citations like [1]."),
    sa.Column("citations", JSONB, nullable=False, comment="Each: number, kind, date, text, url."),
    sa.Column("method", one_of(BriefMethod), nullable=False),
    sa.Column("note", Text, comment="Why the model's wording was not used."),
    sa.Column("written_at", Timestamp, nullable=False),
    comment="One row per short, cited account of what a company did lately.",
)

briefed_news = sa.Table(
    "briefed_news",
    metadata,
    reference("company_id", "companies", ondelete="CASCADE", primary_key=True),
    sa.Column("kind", one_of(NewsKind), primary_key=True),
    sa.Column("key", sa.BigInteger, primary_key=True, comment="The link, item or change."),
    sa.Column("happened_at", Timestamp, nullable=False),
    comment="One row per event that a company's latest brief took into account.",
)

sheet_reports = sa.Table(
    "sheet_reports",
    metadata,
    reference("source_id", "sources", ondelete="CASCADE", primary_key=True),
    sa.Column("digest", Text, comment="Of what the tabs hold. Null if that is not known."),
    sa.Column("link_count", sa.Integer),
    sa.Column("price_count", sa.Integer),
    sa.Column("written_at", Timestamp),
    sa.Column("error", Text, comment="Why the last write failed."),
    comment="One row per Google Sheet that results are written back to.",
)
