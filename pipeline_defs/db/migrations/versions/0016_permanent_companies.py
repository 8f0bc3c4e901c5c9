"""Companies that are archived or merged but never deleted, and rows that have no LinkedIn link."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0016"
down_revision = "0015"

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
_DESCRIBE_COMPANIES = """
    UPDATE companies SET first_name_key = name_key,
        is_added = NOT EXISTS (SELECT FROM company_mentions WHERE company_id = companies.id)
"""
_REMEMBER_SITES = """
    INSERT INTO company_sites
    SELECT site, min(company_id) FROM company_mentions WHERE site IS NOT NULL GROUP BY site
"""


def upgrade() -> None:
    _make_entries()
    _extend_companies()
    _create_tables()
    op.execute(_FIND_PRESENT_ROWS)
    op.execute(_DESCRIBE_COMPANIES)
    op.execute("UPDATE companies SET website_status = 'chosen' WHERE is_added AND domain_id > 0")
    op.execute(_REMEMBER_SITES)


def _flag(name: str, comment: str, default: str = "false") -> sa.Column[bool]:
    return sa.Column(name, sa.Boolean(), nullable=False, server_default=default, comment=comment)


def _add(table: str, *columns: sa.Column[Any]) -> None:
    for column in columns:
        op.add_column(table, column)


def _make_entries() -> None:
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
    _add(
        "sheet_entries",
        sa.Column("key", sa.Text(collation="C"), sa.Computed(key, persisted=True), nullable=False),
        sa.Column(
            "present_source", sa.Text(), comment="With tab and row: where it stands, or last stood."
        ),
        sa.Column("present_tab", sa.Text()),
        sa.Column("present_row", sa.Integer()),
        sa.Column(
            "removed_at",
            sa.DateTime(timezone=True),
            comment="When the last of its rows was deleted.",
        ),
        sa.Column(
            "typed_company",
            sa.Text(),
            comment="A person's name or website, if its row has neither.",
        ),
    )
    op.create_unique_constraint(op.f("sheet_entries_key_key"), "sheet_entries", ["key"])
    op.create_index(
        "sheet_entries_removed_rows_idx",
        "sheet_entries",
        ["present_row"],
        postgresql_where=sa.text("url IS NULL AND removed_at IS NOT NULL"),
    )
    for table in ("raw_sheet_rows", "sheet_entries", "link_sightings"):
        groups = sa.Column("groups", sa.Text(), comment="One a line.")
        _add(table, sa.Column("pricing_page", sa.Text()), groups)
    _add("revised_links", _flag("is_reworded", "It may now mean another company.", "true"))
    op.execute(_LINKS_VIEW)
    op.execute(_COPY_GRANTS)
    op.execute(
        "COMMENT ON VIEW linkedin_links IS "
        "'One row per LinkedIn object, however often and in whatever form it was pasted.'"
    )
    for table, comment in {
        "sheet_entries": (
            "One row per LinkedIn object, and per name and website in a row that has no link."
        ),
        "link_sightings": "One row per row in which a sheet entry stands, or once stood.",
        "revised_links": "One row per queued entry whose company must be looked at again.",
        "companies": "One row per company that a row or a person ever named. None is deleted.",
        "company_mentions": (
            "One row per sheet entry that names a company, with what it says in comparable form."
        ),
    }.items():
        op.create_table_comment(table, comment)


def _extend_companies() -> None:
    _add(
        "companies",
        sa.Column("state", sa.String(32), nullable=False, server_default="active"),
        sa.Column("first_name_key", sa.Text(), comment="Leads a restored row back to it."),
        _flag("is_added", "By hand."),
        _flag("is_renamed", "By hand."),
        sa.Column("groups", postgresql.ARRAY(sa.Text()), nullable=False, server_default="{}"),
    )
    op.create_index(op.f("companies_first_name_key_idx"), "companies", ["first_name_key"])
    _add(
        "company_mentions",
        sa.Column("merged_from_id", sa.BigInteger(), comment="The merged company that it names."),
        _flag("is_stale", "Its row has been edited since, so it is no evidence."),
    )
    comment = "The merged company that it was set for."
    _add("alert_rules", sa.Column("merged_from_id", sa.BigInteger(), comment=comment))


def _company(name: str, **options: Any) -> sa.Column[int]:
    return sa.Column(name, sa.BigInteger, sa.ForeignKey("companies.id"), nullable=False, **options)


def _create_tables() -> None:
    op.create_table(
        "company_merges",
        _company("company_id", primary_key=True),
        _company("into_id"),
        sa.Column(
            "domain_id",
            sa.BigInteger(),
            sa.ForeignKey("domains.id"),
            comment="The website that it had.",
        ),
        sa.Column("website_status", sa.String(32), nullable=False),
        sa.Column(
            "by_person", sa.Boolean(), nullable=False, comment="If not, they shared a website."
        ),
        comment="One row per merged company: where it points, and what an undo gives back.",
    )
    op.create_table(
        "company_sites",
        sa.Column("site", sa.Text(), primary_key=True),
        _company("company_id"),
        comment="One row per site that a row ever gave, with the company that it goes back to.",
    )
    op.create_index(op.f("company_sites_company_id_idx"), "company_sites", ["company_id"])
    op.create_index(op.f("company_merges_into_id_idx"), "company_merges", ["into_id"])
    op.create_table(
        "listed_pages",
        _company("company_id", primary_key=True),
        sa.Column("url", sa.Text(), primary_key=True),
        sa.Column(
            "item_id",
            sa.BigInteger(),
            sa.ForeignKey("tracked_items.id", ondelete="CASCADE"),
            nullable=False,
        ),
        sa.Column(
            "was_pinned", sa.Boolean(), nullable=False, comment="A person had pinned it before."
        ),
        comment="One row per page that is pinned because a Pricing page cell names it.",
    )
    op.create_table(
        "dismissals",
        sa.Column("kind", sa.Text(), primary_key=True),
        sa.Column("key", sa.Text(), primary_key=True),
        sa.Column(
            "state", sa.Text(), nullable=False, comment="The entry returns once this is different."
        ),
        comment="One row per entry of Needs attention that a person has dismissed.",
    )
