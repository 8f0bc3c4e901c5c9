"""Adds uploads and rows with no LinkedIn link, and replaces Google Sheets' addresses by labels."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

from pipeline_defs.db.migrate import add_columns
from pipeline_defs.db.tables.base import Timestamp, flag, id_column

revision = "0012"
down_revision = "0011"

_LINKS_VIEW = """
    CREATE VIEW linkedin_links AS
    SELECT id, url, url_canonical, identity, classification, status, company_hint, company, website,
           company_slug, title, notes, source, tab, "row", month, first_seen_at, extracted_at,
           company_id, no_company_reason, job_hint, country_hint
    FROM sheet_entries WHERE url IS NOT NULL
"""
# Whoever was allowed to query the table may query the view.
_COPY_GRANTS = """
    DO $$ DECLARE reader text; BEGIN
        FOR reader IN
            SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE CAST(CAST(grantee AS regrole) AS text) END
            FROM pg_class, aclexplode(relacl)
            WHERE oid = CAST('sheet_entries' AS regclass) AND privilege_type = 'SELECT'
        LOOP EXECUTE 'GRANT SELECT ON linkedin_links TO ' || reader; END LOOP;
    END $$
"""
_FIND_PRESENT_ROWS = """
    UPDATE sheet_entries SET present_source = seen.source, present_tab = seen.tab,
        present_row = seen."row", removed_at = seen.removed_at
    FROM (
        SELECT DISTINCT ON (link_id) * FROM link_sightings
        ORDER BY link_id, removed_at DESC NULLS FIRST, month, source, occurrence
    ) seen WHERE seen.link_id = id
"""
_GOOGLE = "https://docs.google.com/spreadsheets/d/"
# The columns that name a source or may quote its address, in our tables and in Dagster's history.
_MAY_HOLD_ADDRESSES = {
    "sheet_reads": ["source"],
    "raw_sheet_rows": ["source", "cells", "title", "notes"],
    "link_sightings": ["source", "title", "notes"],
    "sheet_entries": ["source", "present_source", "title", "notes"],
    "incidents": ["message"],
    "price_alerts": ["title", "body"],
    "sources": ["error"],
    "sheet_reports": ["error"],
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
    _extend_sources()
    _turn_links_into_entries()
    _extend_rows()
    for statement in (_LINKS_VIEW, _COPY_GRANTS, _FIND_PRESENT_ROWS):
        op.execute(statement)
    _update_comments()
    _replace_addresses()


def _extend_sources() -> None:
    label = (
        f"CASE WHEN starts_with(location, '{_GOOGLE}') "
        "THEN 'Google Sheet ' || left(md5(location), 8) ELSE location END"
    )
    add_columns(
        "sources",
        sa.Column(
            "label",
            sa.Text,
            sa.Computed(label, persisted=True),
            nullable=False,
            comment="Its name in every `source` column, which gives no access to it.",
        ),
    )
    op.create_unique_constraint("sources_label_key", "sources", ["label"])
    for name, empty, comment in (
        ("undated_tabs", "[]", "The tabs whose names leave their month open."),
        ("chosen_months", "{}", "The month that a person gave to such a tab."),
        ("chosen_columns", "{}", "The column that a person chose for each role."),
    ):
        add_columns(
            "sources", sa.Column(name, JSONB, nullable=False, server_default=empty, comment=comment)
        )
    op.create_table(
        "uploads",
        id_column(),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("content", sa.LargeBinary, nullable=False),
        sa.Column("is_draft", sa.Boolean, nullable=False),
        sa.Column("uploaded_at", Timestamp, nullable=False),
        sa.Index("uploads_name", "name", unique=True, postgresql_where="NOT is_draft"),
        comment="One row per spreadsheet file that was uploaded on the dashboard.",
    )


def _turn_links_into_entries() -> None:
    op.rename_table("linkedin_links", "sheet_entries")
    for suffix in ("pkey", "company_id_fkey"):
        rename = f"RENAME CONSTRAINT linkedin_links_{suffix} TO sheet_entries_{suffix}"
        op.execute(f"ALTER TABLE sheet_entries {rename}")
    op.execute("ALTER INDEX linkedin_links_company_id_idx RENAME TO sheet_entries_company_id_idx")
    op.alter_column(
        "sheet_entries", "url", nullable=True, comment="Null for a row with no LinkedIn link."
    )
    # Users' own views may rest on `url_canonical`, so it stays, and rows get a key of their own.
    op.alter_column("sheet_entries", "url_canonical", nullable=True)
    op.drop_constraint("linkedin_links_url_canonical_key", "sheet_entries")
    key = "CASE WHEN url LIKE 'https://lnkd.in/%' THEN url ELSE coalesce(lower(url), identity) END"
    add_columns(
        "sheet_entries",
        sa.Column("job_hint", sa.Text, comment="The job title that the URL itself names."),
        sa.Column("country_hint", sa.Text, comment="The country in a job URL's host, such as de."),
        sa.Column("key", sa.Text(collation="C"), sa.Computed(key, persisted=True), nullable=False),
        sa.Column(
            "present_source", sa.Text, comment="With tab and row: where it stands, or last stood."
        ),
        sa.Column("present_tab", sa.Text),
        sa.Column("present_row", sa.Integer),
        sa.Column("removed_at", Timestamp, comment="When the last of its rows was deleted."),
        sa.Column(
            "typed_company", sa.Text, comment="A person's name or website, if its row has neither."
        ),
    )
    op.create_unique_constraint(op.f("sheet_entries_key_key"), "sheet_entries", ["key"])
    op.create_index(
        "sheet_entries_removed_rows_idx",
        "sheet_entries",
        ["present_row"],
        postgresql_where=sa.text("url IS NULL AND removed_at IS NOT NULL"),
    )


def _extend_rows() -> None:
    for table in ("raw_sheet_rows", "sheet_entries", "link_sightings"):
        groups = sa.Column("groups", sa.Text, comment="One a line.")
        add_columns(table, sa.Column("pricing_page", sa.Text), groups)
    add_columns(
        "revised_links", flag("is_reworded", "It may now mean another company.", default=True)
    )


def _update_comments() -> None:
    op.execute(
        "COMMENT ON VIEW linkedin_links IS "
        "'One row per LinkedIn object, however often and in whatever form it was pasted.'"
    )
    for table, comment in {
        "sheet_entries": (
            "One row per LinkedIn object, and per name and website in a row that has no link."
        ),
        "link_sightings": "One row per row in which a sheet entry stands, or once stood.",
        "revised_links": "One row per queued entry whose company must be matched again.",
        "companies": "One row per company that a row or a person ever named. None is deleted.",
        "company_mentions": (
            "One row per sheet entry that names a company, with what it says in comparable form."
        ),
    }.items():
        op.create_table_comment(table, comment)


def _replace_addresses() -> None:
    op.execute(_WITH_LABELS)
    for table, columns in _MAY_HOLD_ADDRESSES.items():
        if op.get_bind().scalar(sa.select(sa.func.to_regclass(table))):
            for column in columns:
                _relabel(table, column)
    op.execute("DROP FUNCTION pg_temp.with_labels")


def _relabel(table: str, column: str) -> None:
    kind = "jsonb" if column == "cells" else "text"
    op.execute(
        f"UPDATE {table} SET {column} = CAST(pg_temp.with_labels(CAST({column} AS text)) AS {kind})"
        f" WHERE strpos(CAST({column} AS text), '{_GOOGLE}') > 0"
    )
