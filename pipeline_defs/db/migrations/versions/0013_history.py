"""Checks and corrections as records, from which the stored offers and changes can be derived."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0013"
down_revision = "0012"

_Time = sa.DateTime(timezone=True)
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
        SELECT item_id, withdrawn_at, jsonb_build_object(
            'offer_id', id, 'kind', CASE WHEN is_dropped THEN 'dropped' ELSE 'superseded' END
        )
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
    _keep_every_version()
    _create_records()
    _extend_derived_tables()
    op.execute(_REBUILD)
    op.alter_column("price_changes", "item_id", nullable=False)


def _id() -> sa.Column[int]:
    return sa.Column("id", sa.BigInteger(), sa.Identity(), primary_key=True)


def _reference(
    name: str, table: str, nullable: bool = True, comment: str | None = None
) -> sa.Column[int]:
    key = sa.ForeignKey(f"{table}.id")
    return sa.Column(name, sa.BigInteger(), key, nullable=nullable, comment=comment)


def _keep_every_version() -> None:
    # They lack their text, and the next check keeps each page afresh.
    op.execute("DELETE FROM page_versions")
    op.drop_constraint("page_versions_item_id_key", "page_versions")
    op.create_unique_constraint(None, "page_versions", ["item_id", "digest"])
    text = "Null for a product's page, whose text costs a walk."
    op.add_column("page_versions", sa.Column("text", sa.Text(), comment=text))
    op.add_column("page_versions", sa.Column("screenshot", sa.LargeBinary(), comment="JPEG."))
    op.create_table_comment(
        "page_versions", "One row per distinct version of a pricing page, or of a product's prices."
    )
    for name, kind, comment in (
        ("seen_digest", sa.Text(), "Of the version last seen."),
        ("read_digest", sa.Text(), "Of the version from which offers were last read."),
        ("figures_digest", sa.Text(), "Of the last version with price-bearing text."),
        ("taught", postgresql.JSONB(), "How a person's corrections say that it is read."),
    ):
        op.add_column("check_states", sa.Column(name, kind, comment=comment))


def _create_records() -> None:
    op.create_table(
        "corrections",
        _id(),
        _reference("item_id", "tracked_items", nullable=False),
        sa.Column("kind", sa.String(32), nullable=False),
        _reference("offer_id", "offers"),
        sa.Column("summary", sa.Text(), nullable=False),
        sa.Column("details", postgresql.JSONB(), nullable=False),
        sa.Column("made_at", _Time, nullable=False),
        sa.Column("undone_at", _Time),
        sa.Index("corrections_item_id_idx", "item_id"),
        comment="One row per correction by a person. It is never changed, but to be undone.",
    )
    op.create_table(
        "checks",
        _id(),
        _reference("item_id", "tracked_items", nullable=False),
        sa.Column("checked_at", _Time, nullable=False),
        sa.Column("outcome", sa.String(32), nullable=False),
        sa.Column("reason", sa.Text()),
        sa.Column(
            "read_by", sa.Text(), comment="What read its offers: the source, and its version."
        ),
        _reference("version_id", "page_versions"),
        _reference("correction_id", "corrections", comment="Set if a person read it."),
        sa.Column(
            "edits",
            postgresql.JSONB(),
            comment="What the site had edited, and which offers had left.",
        ),
        sa.Index("checks_item_id_idx", "item_id"),
        comment="One row per check of a page. It is never changed.",
    )
    op.create_table(
        "offer_descriptions",
        _id(),
        _reference("offer_id", "offers", False, "The offer that the check took it for."),
        sa.Column("identity", sa.Text(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        *(sa.Column(name, sa.Text()) for name in ("name", "sku", "currency", "period", "billed")),
        sa.Column("per_seat", sa.Boolean(), nullable=False),
        sa.Column("unit", sa.Text()),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("one_time", sa.Boolean(), nullable=False),
        comment="One row per name and terms that an offer was read with. "
        "Its snapshots share the row.",
    )


def _extend_derived_tables() -> None:
    op.drop_constraint("offers_item_id_identity_key", "offers")
    op.create_index("offers_item_id_idx", "offers", ["item_id"])
    op.add_column(
        "offers", sa.Column("is_ignored", sa.Boolean(), server_default="false", nullable=False)
    )
    for name, kind, comment in (
        ("joined_to_id", sa.BigInteger(), "The offer that a person said it is."),
        (
            "hidden_snapshot_id",
            sa.BigInteger(),
            "Stands in for latest_snapshot_id while it is ignored or joined.",
        ),
        ("description_id", sa.BigInteger(), "How it was last read, before any fix."),
        ("memory", postgresql.JSONB(), "What the next check needs of the earlier ones."),
    ):
        op.add_column("offers", sa.Column(name, kind, comment=comment))
    op.add_column("price_snapshots", _reference("check_id", "checks"))
    op.add_column("price_snapshots", _reference("description_id", "offer_descriptions"))
    for column in (
        _reference("item_id", "tracked_items"),
        _reference("check_id", "checks"),
        sa.Column("old_text", sa.Text()),
        sa.Column("new_text", sa.Text()),
        _reference("old_version_id", "page_versions"),
        _reference("new_version_id", "page_versions"),
        sa.Column(
            "is_quiet",
            sa.Boolean(),
            server_default="false",
            nullable=False,
            comment="It came of a correction or an undo, and so raises no alert.",
        ),
    ):
        op.add_column("price_changes", column)
    op.create_index("price_changes_item_id_idx", "price_changes", ["item_id"])
    op.alter_column("price_changes", "offer_id", nullable=True, comment="Null for page_changed.")
    op.alter_column("price_changes", "retracted_at", comment="Set while a correction rules it out.")
    op.create_table_comment("price_changes", "One row per confirmed change to an offer or a page.")
