"""Tables of the price history: checks and corrections, and the offers and changes derived."""

from enum import StrEnum

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

from pipeline_defs.db.tables.base import (
    Text,
    Timestamp,
    flag,
    id_column,
    metadata,
    one_of,
    reference,
)
from pipeline_defs.db.tables.catalog import CheckOutcome


class RunStatus(StrEnum):
    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"


class ChangeKind(StrEnum):
    PRICE_UP = "price_up"
    PRICE_DOWN = "price_down"
    OFFER_ADDED = "offer_added"
    OFFER_WITHDRAWN = "offer_withdrawn"
    NOW_QUOTE_ONLY = "now_quote_only"
    OUT_OF_STOCK = "out_of_stock"
    BACK_IN_STOCK = "back_in_stock"
    CURRENCY_CHANGED = "currency_changed"
    RENAMED = "renamed"
    TERMS_CHANGED = "terms_changed"
    PAGE_CHANGED = "page_changed"
    PRICE_TEST = "price_test"


class CorrectionKind(StrEnum):
    ACCEPT = "accept"
    ADD = "add"
    FIX = "fix"
    IGNORE = "ignore"
    JOIN = "join"
    MARK_WRONG = "mark_wrong"


scheduler_runs = sa.Table(
    "scheduler_runs",
    metadata,
    id_column(),
    sa.Column("started_at", Timestamp, nullable=False, index=True),
    sa.Column("completed_at", Timestamp),
    sa.Column("status", one_of(RunStatus), nullable=False),
    sa.Column("items_total", sa.Integer, nullable=False, server_default="0"),
    sa.Column("items_success", sa.Integer, nullable=False, server_default="0"),
    sa.Column("items_failed", sa.Integer, nullable=False, server_default="0"),
    sa.Column("error_message", Text),
    sa.Column("dagster_run_id", Text, comment="The first run that opened it or worked on it."),
    sa.Column(
        "enrol_after",
        sa.BigInteger,
        comment="Active items with a higher id are not yet enqueued. Null once all are.",
    ),
    sa.Index("scheduler_runs_running_idx", "id", postgresql_where=sa.text("status = 'running'")),
    comment="One row per round of price checks, however many runs share its work.",
)

awaited_checks = sa.Table(
    "awaited_checks",
    metadata,
    reference("item_id", "tracked_items", ondelete="CASCADE", primary_key=True),
    reference("run_id", "scheduler_runs", ondelete="CASCADE", primary_key=True, index=True),
    comment="One row per item that a running round has yet to count.",
)

offers = sa.Table(
    "offers",
    metadata,
    id_column(),
    reference("item_id", "tracked_items", index=True),
    sa.Column("identity", Text, nullable=False, comment="What it was last recognised by."),
    sa.Column("position", sa.Integer, nullable=False, comment="0 is what a shopper sees first."),
    sa.Column("name", Text),
    sa.Column("sku", Text),
    sa.Column("currency", Text),
    sa.Column("period", Text),
    sa.Column("billed", Text),
    sa.Column("per_seat", sa.Boolean, nullable=False),
    sa.Column("unit", Text),
    sa.Column("kind", Text, nullable=False, server_default="product"),
    flag("one_time"),
    sa.Column("symbol", Text, comment="The currency as the page last wrote it."),
    sa.Column("latest_snapshot_id", sa.BigInteger, comment="The newest that is not marked wrong."),
    sa.Column("latest_amount", sa.Numeric, comment="That snapshot's amount, for sorting."),
    sa.Column("first_seen_at", Timestamp, nullable=False),
    sa.Column("withdrawn_at", Timestamp),
    flag("is_dropped", "At withdrawn_at it left the reading, while the page may still show it."),
    sa.Column("sold_out", sa.Boolean, comment="As of the last check that told."),
    sa.Column(
        "rejected_amount",
        sa.Numeric,
        comment="Marked wrong, and not stored again until the page has shown another.",
    ),
    flag("is_ignored"),
    sa.Column("joined_to_id", sa.BigInteger, comment="The offer that a person said it is."),
    sa.Column(
        "hidden_snapshot_id",
        sa.BigInteger,
        comment="Stands in for latest_snapshot_id while it is ignored or joined.",
    ),
    sa.Column("description_id", sa.BigInteger, comment="How it was last read, before any fix."),
    sa.Column("memory", JSONB, comment="What the next check needs of the earlier ones."),
    comment="One row per product variant, or per plan and billing term, of a tracked page.",
)

corrections = sa.Table(
    "corrections",
    metadata,
    id_column(),
    reference("item_id", "tracked_items", index=True),
    sa.Column("kind", one_of(CorrectionKind), nullable=False),
    reference("offer_id", "offers", nullable=True),
    sa.Column("summary", Text, nullable=False),
    sa.Column("details", JSONB, nullable=False),
    sa.Column("made_at", Timestamp, nullable=False),
    sa.Column("undone_at", Timestamp),
    comment="One row per correction by a person. It is never changed, but to be undone.",
)

checks = sa.Table(
    "checks",
    metadata,
    id_column(),
    reference("item_id", "tracked_items", index=True),
    sa.Column("checked_at", Timestamp, nullable=False),
    sa.Column("outcome", one_of(CheckOutcome), nullable=False),
    sa.Column("reason", Text),
    sa.Column("read_by", Text, comment="What read its offers: the source, and its version."),
    reference("version_id", "page_versions", nullable=True),
    reference("correction_id", "corrections", nullable=True, comment="Set if a person read it."),
    sa.Column("edits", JSONB, comment="What the site had edited, and which offers had left."),
    comment="One row per check of a page. It is never changed.",
)

offer_descriptions = sa.Table(
    "offer_descriptions",
    metadata,
    id_column(),
    reference("offer_id", "offers", comment="The offer that the check took it for."),
    sa.Column("identity", Text, nullable=False),
    sa.Column("position", sa.Integer, nullable=False),
    sa.Column("name", Text),
    sa.Column("sku", Text),
    sa.Column("currency", Text),
    sa.Column("period", Text),
    sa.Column("billed", Text),
    sa.Column("per_seat", sa.Boolean, nullable=False),
    sa.Column("unit", Text),
    sa.Column("kind", Text, nullable=False),
    sa.Column("one_time", sa.Boolean, nullable=False),
    comment="One row per name and terms that an offer was read with. Its snapshots share the row.",
)

feature_lists = sa.Table(
    "feature_lists",
    metadata,
    id_column(),
    sa.Column("lines", ARRAY(sa.Text), nullable=False),
    comment="One row per wording of what an offer includes. Its snapshots share the row.",
)

price_snapshots = sa.Table(
    "price_snapshots",
    metadata,
    id_column(),
    reference("offer_id", "offers"),
    sa.Column("checked_at", Timestamp, nullable=False),
    sa.Column("amount", sa.Numeric, comment='Null for "contact sales".'),
    sa.Column("currency", Text),
    sa.Column("list_amount", sa.Numeric),
    sa.Column("starting_at", sa.Boolean, nullable=False),
    sa.Column("availability", Text),
    sa.Column("method", Text, nullable=False),
    sa.Column("evidence", Text, nullable=False),
    sa.Column("marked_wrong_at", Timestamp),
    sa.Column("symbol", Text, comment="The currency as the page wrote it."),
    reference("feature_list_id", "feature_lists", nullable=True),
    reference("check_id", "checks", nullable=True),
    reference("description_id", "offer_descriptions", nullable=True),
    sa.Index(None, "offer_id", "checked_at"),
    comment="One row per offer per check.",
)

price_changes = sa.Table(
    "price_changes",
    metadata,
    id_column(),
    reference("offer_id", "offers", nullable=True, index=True, comment="Null for page_changed."),
    reference("snapshot_id", "price_snapshots", nullable=True, comment="Null for a withdrawal."),
    reference("old_snapshot_id", "price_snapshots", nullable=True),
    sa.Column("kind", one_of(ChangeKind), nullable=False),
    sa.Column("old_amount", sa.Numeric),
    sa.Column("new_amount", sa.Numeric),
    sa.Column("currency", Text),
    sa.Column("old_currency", Text, comment="Set only where the currency changed."),
    sa.Column("changed_at", Timestamp, nullable=False, index=True),
    sa.Column("retracted_at", Timestamp, comment="Set while a correction rules it out."),
    reference("item_id", "tracked_items", index=True),
    reference("check_id", "checks", nullable=True),
    sa.Column("old_text", Text),
    sa.Column("new_text", Text),
    reference("old_version_id", "page_versions", nullable=True),
    reference("new_version_id", "page_versions", nullable=True),
    flag("is_quiet", "It came from a correction or an undo, and so raises no alert."),
    sa.Column("note", Text, comment="A person's own. A replay keeps it."),
    comment="One row per confirmed change to an offer or a page.",
)

check_states = sa.Table(
    "check_states",
    metadata,
    reference("item_id", "tracked_items", ondelete="CASCADE", primary_key=True),
    sa.Column(
        "revision",
        sa.BigInteger,
        nullable=False,
        comment="Counts the writes. A check that began before the latest one is not stored.",
    ),
    sa.Column("read_url", Text, comment="Where its offers were last read, after redirects."),
    sa.Column("read_at", Timestamp, comment="When its offers were last read from a whole page."),
    sa.Column("etag", Text),
    sa.Column("last_modified", Text),
    sa.Column("unconfirmed", JSONB, comment="The changes that await a second check."),
    flag("is_rechecking"),
    sa.Column("gone_since", Timestamp),
    sa.Column("missed_at", Timestamp, comment="The last check that added a day without a price."),
    sa.Column("answer", JSONB, comment="What the model last said of it, and of which text."),
    sa.Column("read_by", Text, comment="What read its offers: the source, and its version."),
    sa.Column(
        "best_reading", JSONB, comment="What the last check read but was too unsure to store."
    ),
    sa.Column("why_incomplete", Text, comment="Why the last check lacked what a browser shows."),
    sa.Column(
        "rendered_only",
        JSONB,
        comment="The amounts that a browser showed and the HTML did not.",
    ),
    sa.Column("seen_digest", Text, comment="Of the version last seen."),
    sa.Column("read_digest", Text, comment="Of the version from which offers were last read."),
    sa.Column("figures_digest", Text, comment="Of the last version with price-bearing text."),
    sa.Column("taught", JSONB, comment="How a person's corrections say that it is read."),
    sa.Column("content_digest", Text, comment="Of the HTML last read, without tokens and banners."),
    comment="One row per checked item: what one check hands to the next.",
)

page_versions = sa.Table(
    "page_versions",
    metadata,
    id_column(),
    reference("item_id", "tracked_items", ondelete="CASCADE"),
    sa.Column("digest", Text, nullable=False, comment="Of what it shows, whatever reads it."),
    sa.Column("url", Text, nullable=False),
    sa.Column("seen_at", Timestamp, nullable=False),
    sa.Column(
        "packed_html",
        ARRAY(sa.LargeBinary),
        nullable=False,
        comment="As fetched, then as rendered in each state. UTF-8, in gzip or deflate.",
    ),
    sa.Column("text", Text, comment="Null for a product's page, whose text is costly to extract."),
    sa.Column("screenshot", sa.LargeBinary, comment="JPEG."),
    sa.Column("trial_days", sa.Integer),
    sa.Column("trial_evidence", Text, comment="The line that offers it."),
    sa.UniqueConstraint("item_id", "digest"),
    comment="One row per distinct version of a pricing page, or of a product's prices.",
)

page_renderings = sa.Table(
    "page_renderings",
    metadata,
    reference("item_id", "tracked_items", ondelete="CASCADE", primary_key=True),
    sa.Column("digest", Text, nullable=False, comment="Of the HTML that was rendered."),
    sa.Column(
        "sources",
        JSONB,
        nullable=False,
        comment="By URL, a digest of each script or reply that may hold its prices.",
    ),
    sa.Column("url", Text, nullable=False),
    sa.Column("rendered_at", Timestamp, nullable=False),
    sa.Column("packed_html", sa.LargeBinary, nullable=False, comment="UTF-8, packed by zlib."),
    comment="One row per rendered pricing page, read again while the page is unchanged.",
)

model_questions = sa.Table(
    "model_questions",
    metadata,
    reference("item_id", "tracked_items", ondelete="CASCADE", primary_key=True),
    sa.Column("revision", sa.BigInteger, nullable=False, comment="Of the check that left it."),
    sa.Column("template", Text, nullable=False, index=True),
    sa.Column("url", Text, nullable=False),
    sa.Column("fetched_at", Timestamp, nullable=False),
    sa.Column("etag", Text),
    sa.Column("last_modified", Text),
    sa.Column("packed_html", sa.LargeBinary, nullable=False, comment="UTF-8, in gzip or deflate."),
    sa.Column("packed_undrawn_html", sa.LargeBinary, comment="As fetched, if it was rendered."),
    sa.Column("asking_under", sa.Uuid, comment="The lease under which it asks for its template."),
    comment="One row per fetched page that waits for the model.",
)

page_recipes = sa.Table(
    "page_recipes",
    metadata,
    reference("item_id", "tracked_items", ondelete="CASCADE", primary_key=True),
    sa.Column("template", Text, nullable=False, index=True, comment="It names the site too."),
    sa.Column("recipe", JSONB(none_as_null=True), comment="Null if none could be learned."),
    sa.Column("learned_at", Timestamp, nullable=False),
    comment="One row per page that the model was asked about, with the recipe that it taught.",
)
