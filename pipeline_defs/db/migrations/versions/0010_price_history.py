"""Records each check, correction and page version, from which offers and changes are derived."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

from pipeline_defs.db.migrate import add_columns
from pipeline_defs.db.tables.base import Timestamp, flag, id_column, reference

revision = "0010"
down_revision = "0009"

# A pricing page's offers are plans, as is whatever recurs or was read from plan cards. A rate by
# the unit with no period is metered.
_INFER_KINDS = """
    UPDATE offers
    SET kind = CASE WHEN unit IS NOT NULL AND period IS NULL THEN 'usage' ELSE 'plan' END
    WHERE period IS NOT NULL
        OR item_id IN (SELECT id FROM tracked_items WHERE kind = 'pricing')
        OR latest_snapshot_id IN (
            SELECT id FROM price_snapshots WHERE method IN ('plan_card', 'plan_table')
        )
"""
# Where the currency is unknown, the sign is all that a person has to go by.
_INFER_SYMBOLS = """
    UPDATE price_snapshots SET symbol = substring(evidence FROM '[$¥￥]')
    WHERE currency IS NULL AND amount IS NOT NULL AND evidence ~ '[$¥￥]';
    UPDATE offers SET symbol = latest.symbol FROM price_snapshots AS latest
    WHERE latest.id = latest_snapshot_id AND latest.symbol IS NOT NULL
"""
_DESCRIPTION = "identity, position, name, sku, period, billed, per_seat, unit, kind, one_time"

# Earlier checks left no row of their own. Each is rebuilt from the snapshots and changes of its
# moment, so that a replay arrives at the history that is stored.
_REBUILD = f"""
    INSERT INTO offer_descriptions (id, offer_id, currency, {_DESCRIPTION})
    SELECT id, id, currency, {_DESCRIPTION} FROM offers;
    SELECT setval('offer_descriptions_id_seq', max(id)) FROM offers;
    INSERT INTO offer_descriptions (offer_id, currency, {_DESCRIPTION})
    SELECT id, read.earlier, {_DESCRIPTION} FROM offers
    JOIN (SELECT DISTINCT offer_id AS id, currency AS earlier FROM price_snapshots) AS read
        USING (id)
    WHERE earlier IS DISTINCT FROM currency;
    UPDATE offers SET description_id = id, memory = CASE WHEN rejected_amount IS NOT NULL
        THEN jsonb_build_object('rejected', jsonb_build_array(rejected_amount::text)) END;

    WITH edit AS (
        SELECT offers.item_id, changed_at AS at, jsonb_strip_nulls(jsonb_build_object(
            'offer_id', change.offer_id,
            'kind', CASE
                WHEN change.kind = 'offer_withdrawn' THEN 'withdrawn'
                WHEN change.kind = 'currency_changed' THEN 'currency'
                WHEN change.kind IN ('out_of_stock', 'back_in_stock') THEN 'stock'
                WHEN old.id IS NULL THEN 'added'
                ELSE 'price' END,
            'replaces', CASE WHEN change.kind = 'currency_changed' THEN old.offer_id END
        )) AS edit
        FROM price_changes AS change JOIN offers ON offers.id = change.offer_id
        LEFT JOIN price_snapshots AS old ON old.id = old_snapshot_id
        UNION
        SELECT item_id, withdrawn_at, jsonb_build_object('offer_id', id, 'kind', 'superseded')
        FROM offers WHERE withdrawn_at IS NOT NULL AND NOT EXISTS (
            SELECT FROM price_changes AS change
            JOIN price_snapshots AS old ON old.id = old_snapshot_id
            WHERE old.offer_id = offers.id AND changed_at = withdrawn_at
        )
    ), edited AS (
        SELECT item_id, at, jsonb_agg(edit) AS edits FROM edit GROUP BY item_id, at
    ), priced AS (
        SELECT item_id, checked_at AS at, count(amount) AS amounts
        FROM price_snapshots JOIN offers ON offers.id = offer_id GROUP BY item_id, checked_at
    )
    INSERT INTO checks (item_id, checked_at, outcome, edits)
    SELECT item_id, at,
        CASE WHEN amounts > 0 THEN 'priced' WHEN amounts = 0 THEN 'quote_only' ELSE 'gone' END,
        edits
    FROM priced FULL JOIN edited USING (item_id, at) ORDER BY at, item_id;
    ANALYZE checks, offer_descriptions;

    UPDATE price_snapshots AS snapshot SET check_id = checks.id, description_id = described.id
    FROM offers JOIN checks USING (item_id)
    JOIN offer_descriptions AS described ON described.offer_id = offers.id
    WHERE offers.id = snapshot.offer_id AND checks.checked_at = snapshot.checked_at
        AND described.currency IS NOT DISTINCT FROM snapshot.currency;

    UPDATE price_changes SET item_id = checks.item_id, check_id = checks.id,
        old_text = (SELECT evidence FROM price_snapshots WHERE id = old_snapshot_id),
        new_text = (SELECT evidence FROM price_snapshots WHERE id = snapshot_id)
    FROM offers JOIN checks USING (item_id) WHERE offers.id = offer_id AND checked_at = changed_at;

    INSERT INTO corrections (item_id, kind, offer_id, summary, details, made_at)
    SELECT item_id, 'mark_wrong', offer_id,
        concat('Marked ', coalesce(min(amount)::text, '"contact sales"'), ' wrong for ',
            coalesce(name, 'the offer'), '.'),
        jsonb_build_object('wrong', jsonb_agg(snapshot.id ORDER BY snapshot.id)), marked_wrong_at
    FROM price_snapshots AS snapshot JOIN offers ON offers.id = offer_id
    WHERE marked_wrong_at IS NOT NULL
    GROUP BY item_id, offer_id, name, marked_wrong_at ORDER BY marked_wrong_at, offer_id
"""


def upgrade() -> None:
    _create_page_tables()
    _create_record_tables()
    _extend_offers()
    _extend_changes()
    _extend_check_states()
    for statement in (_INFER_KINDS, _INFER_SYMBOLS, _REBUILD):
        op.execute(statement)
    op.alter_column("price_changes", "item_id", nullable=False)
    # So that each page is read whole, and its version kept, at its next check.
    op.execute("UPDATE check_states SET etag = NULL, last_modified = NULL")


def _create_page_tables() -> None:
    op.create_table(
        "page_versions",
        id_column(),
        reference("item_id", "tracked_items", ondelete="CASCADE"),
        sa.Column(
            "digest", sa.Text, nullable=False, comment="Of what it shows, whatever reads it."
        ),
        sa.Column("url", sa.Text, nullable=False),
        sa.Column("seen_at", Timestamp, nullable=False),
        sa.Column(
            "packed_html",
            ARRAY(sa.LargeBinary),
            nullable=False,
            comment="As fetched, then as rendered in each state. UTF-8, in gzip or deflate.",
        ),
        sa.Column(
            "text", sa.Text, comment="Null for a product's page, whose text is costly to extract."
        ),
        sa.Column("screenshot", sa.LargeBinary, comment="JPEG."),
        sa.Column("trial_days", sa.Integer),
        sa.Column("trial_evidence", sa.Text, comment="The line that offers it."),
        sa.UniqueConstraint("item_id", "digest"),
        comment="One row per distinct version of a pricing page, or of a product's prices.",
    )
    # Or Postgres would try to compress them again, which costs more than the rest of a check.
    op.execute("ALTER TABLE page_versions ALTER packed_html SET STORAGE EXTERNAL")
    # Or ANALYZE would store whole pages as the array's most common elements, and the planner would
    # load them for each query of the table.
    op.execute("ALTER TABLE page_versions ALTER packed_html SET STATISTICS 0")
    op.create_table(
        "page_renderings",
        reference("item_id", "tracked_items", ondelete="CASCADE", primary_key=True),
        sa.Column("digest", sa.Text, nullable=False, comment="Of the HTML that was rendered."),
        sa.Column(
            "sources",
            JSONB,
            nullable=False,
            comment="By URL, a digest of each script or reply that may hold its prices.",
        ),
        sa.Column("url", sa.Text, nullable=False),
        sa.Column("rendered_at", Timestamp, nullable=False),
        sa.Column("packed_html", sa.LargeBinary, nullable=False, comment="UTF-8, packed by zlib."),
        comment="One row per rendered pricing page, read again while the page is unchanged.",
    )
    op.alter_column("model_questions", "packed_html", comment="UTF-8, in gzip or deflate.")
    add_columns(
        "model_questions",
        sa.Column("packed_undrawn_html", sa.LargeBinary, comment="As fetched, if it was rendered."),
    )


def _create_record_tables() -> None:
    op.create_table(
        "corrections",
        id_column(),
        reference("item_id", "tracked_items"),
        sa.Column("kind", sa.String(32), nullable=False),
        reference("offer_id", "offers", nullable=True),
        sa.Column("summary", sa.Text, nullable=False),
        sa.Column("details", JSONB, nullable=False),
        sa.Column("made_at", Timestamp, nullable=False),
        sa.Column("undone_at", Timestamp),
        sa.Index("corrections_item_id_idx", "item_id"),
        comment="One row per correction by a person. It is never changed, but to be undone.",
    )
    op.create_table(
        "checks",
        id_column(),
        reference("item_id", "tracked_items"),
        sa.Column("checked_at", Timestamp, nullable=False),
        sa.Column("outcome", sa.String(32), nullable=False),
        sa.Column("reason", sa.Text),
        sa.Column("read_by", sa.Text, comment="What read its offers: the source, and its version."),
        reference("version_id", "page_versions", nullable=True),
        reference(
            "correction_id", "corrections", nullable=True, comment="Set if a person read it."
        ),
        sa.Column("edits", JSONB, comment="What the site had edited, and which offers had left."),
        sa.Index("checks_item_id_idx", "item_id"),
        comment="One row per check of a page. It is never changed.",
    )
    op.create_table(
        "offer_descriptions",
        id_column(),
        reference("offer_id", "offers", comment="The offer that the check took it for."),
        sa.Column("identity", sa.Text, nullable=False),
        sa.Column("position", sa.Integer, nullable=False),
        *(sa.Column(name, sa.Text) for name in ("name", "sku", "currency", "period", "billed")),
        sa.Column("per_seat", sa.Boolean, nullable=False),
        sa.Column("unit", sa.Text),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("one_time", sa.Boolean, nullable=False),
        comment="One row per name and terms that an offer was read with. "
        "Its snapshots share the row.",
    )
    op.create_table(
        "feature_lists",
        id_column(),
        sa.Column("lines", ARRAY(sa.Text), nullable=False),
        comment="One row per wording of what an offer includes. Its snapshots share the row.",
    )


def _extend_offers() -> None:
    op.drop_constraint("offers_item_id_identity_key", "offers")
    op.create_index("offers_item_id_idx", "offers", ["item_id"])
    add_columns(
        "offers",
        sa.Column("kind", sa.Text, nullable=False, server_default="product"),
        flag("one_time"),
        sa.Column("symbol", sa.Text, comment="The currency as the page last wrote it."),
        flag(
            "is_dropped", "At withdrawn_at it left the reading, while the page may still show it."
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
    )
    add_columns(
        "price_snapshots",
        sa.Column("symbol", sa.Text, comment="The currency as the page wrote it."),
        reference("feature_list_id", "feature_lists", nullable=True),
        reference("check_id", "checks", nullable=True),
        reference("description_id", "offer_descriptions", nullable=True),
    )


def _extend_changes() -> None:
    add_columns(
        "price_changes",
        reference("item_id", "tracked_items", nullable=True),
        reference("check_id", "checks", nullable=True),
        sa.Column("old_text", sa.Text),
        sa.Column("new_text", sa.Text),
        reference("old_version_id", "page_versions", nullable=True),
        reference("new_version_id", "page_versions", nullable=True),
        flag("is_quiet", "It came from a correction or an undo, and so raises no alert."),
        sa.Column("note", sa.Text, comment="A person's own. A replay keeps it."),
    )
    op.create_index("price_changes_item_id_idx", "price_changes", ["item_id"])
    op.alter_column("price_changes", "offer_id", nullable=True, comment="Null for page_changed.")
    op.alter_column("price_changes", "retracted_at", comment="Set while a correction rules it out.")
    op.create_table_comment("price_changes", "One row per confirmed change to an offer or a page.")


def _extend_check_states() -> None:
    add_columns(
        "check_states",
        sa.Column("read_by", sa.Text, comment="What read its offers: the source, and its version."),
        sa.Column(
            "best_reading", JSONB, comment="What the last check read but was too unsure to store."
        ),
        sa.Column(
            "why_incomplete", sa.Text, comment="Why the last check lacked what a browser shows."
        ),
        sa.Column(
            "rendered_only",
            JSONB,
            comment="The amounts that a browser showed and the HTML did not.",
        ),
        sa.Column("seen_digest", sa.Text, comment="Of the version last seen."),
        sa.Column(
            "read_digest", sa.Text, comment="Of the version from which offers were last read."
        ),
        sa.Column(
            "figures_digest", sa.Text, comment="Of the last version with price-bearing text."
        ),
        sa.Column("taught", JSONB, comment="How a person's corrections say that it is read."),
        sa.Column(
            "content_digest", sa.Text, comment="Of the HTML last read, without tokens and banners."
        ),
    )
