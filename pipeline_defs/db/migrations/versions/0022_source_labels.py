"""Only `sources.location` holds a Google Sheet's address. A restored Pause is marked as such."""

import sqlalchemy as sa
from alembic import op

revision = "0022"
down_revision = "0021"

_GOOGLE = "https://docs.google.com/spreadsheets/d/"
_KEYS = {
    "sheet_reads": ["source"],
    "raw_sheet_rows": ["source"],
    "link_sightings": ["source"],
    "sheet_entries": ["source", "present_source"],
}
# Messages and cells that may quote an address, in our tables and in Dagster's history.
_TEXTS = {
    "incidents": ["message"],
    "price_alerts": ["title", "body"],
    "sources": ["error"],
    "sheet_reports": ["error"],
    "raw_sheet_rows": ["cells", "title", "notes"],
    "sheet_entries": ["title", "notes"],
    "link_sightings": ["title", "notes"],
    "pricetrail_dagster.runs": ["run_body"],
    "pricetrail_dagster.event_logs": ["event"],
    "pricetrail_dagster.asset_keys": ["last_materialization"],
    "pricetrail_dagster.asset_check_executions": ["evaluation_event"],
}
_WITH_LABELS = f"""
    CREATE FUNCTION pg_temp.with_labels(message text) RETURNS text LANGUAGE plpgsql AS $$
    DECLARE address text;
    BEGIN
        LOOP
            address := substring(message FROM '{_GOOGLE}[A-Za-z0-9_-]+');
            EXIT WHEN address IS NULL;
            message := overlay(message PLACING 'Google Sheet ' || left(md5(address), 8)
                               FROM strpos(message, address) FOR length(address));
        END LOOP;
        RETURN message;
    END $$
"""


def upgrade() -> None:
    label = (
        f"CASE WHEN starts_with(location, '{_GOOGLE}') "
        "THEN 'Google Sheet ' || left(md5(location), 8) ELSE location END"
    )
    comment = "Its name in every `source` column, which gives no access to it."
    op.add_column(
        "sources",
        sa.Column(
            "label", sa.Text(), sa.Computed(label, persisted=True), nullable=False, comment=comment
        ),
    )
    op.create_unique_constraint(op.f("sources_label_key"), "sources", ["label"])
    op.execute(_WITH_LABELS)
    for table, columns in (*_KEYS.items(), *_TEXTS.items()):
        if op.get_bind().scalar(sa.select(sa.func.to_regclass(table))):
            for column in columns:
                _relabel(table, column)
    op.execute("DROP FUNCTION pg_temp.with_labels")
    op.add_column(
        "scheduler_state",
        sa.Column(
            "is_pause_restored",
            sa.Boolean(),
            nullable=False,
            server_default="false",
            comment="Pause came from a backup, and Dagster's schedule is yet to be stopped.",
        ),
    )


def _relabel(table: str, column: str) -> None:
    kind = "jsonb" if column == "cells" else "text"
    op.execute(
        f"UPDATE {table} SET {column} = CAST(pg_temp.with_labels(CAST({column} AS text)) AS {kind})"
        f" WHERE strpos(CAST({column} AS text), '{_GOOGLE}') > 0"
    )
