"""Tables of spreadsheets, their rows, and the links found in them."""

from enum import StrEnum

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB

from pipeline_defs.db.tables.base import (
    Text,
    Timestamp,
    flag,
    id_column,
    metadata,
    one_of,
    reference,
)
from pipeline_defs.db.tables.companies import companies
from pipeline_defs.runtime.redaction import LABEL_SQL

# Short links' codes are case-sensitive.
CANONICAL_URL_SQL = "CASE WHEN url LIKE 'https://lnkd.in/%' THEN url ELSE lower(url) END"
ENTRY_KEY_SQL = (
    "CASE WHEN url LIKE 'https://lnkd.in/%' THEN url ELSE coalesce(lower(url), identity) END"
)


class LinkStatus(StrEnum):
    NEW = "new"
    QUEUED = "queued"


def _link_id() -> sa.Column[int]:
    """A sheet entry's id. None is ever deleted, and a foreign key would double a bulk insert."""
    return sa.Column("link_id", sa.BigInteger, primary_key=True, autoincrement=False)


def _row_facts() -> list[sa.Column[str]]:
    return [
        sa.Column("company", Text),
        sa.Column("website", Text, comment="An http(s) URL, never a job board's."),
        sa.Column("company_slug", Text, comment="Of the LinkedIn company page in the row."),
        sa.Column("title", Text),
        sa.Column("notes", Text),
        sa.Column("pricing_page", Text),
        sa.Column("groups", Text, comment="One a line."),
    ]


sources = sa.Table(
    "sources",
    metadata,
    id_column(),
    sa.Column("location", Text, nullable=False, unique=True),
    sa.Column(
        "label",
        Text,
        sa.Computed(LABEL_SQL, persisted=True),
        nullable=False,
        unique=True,
        comment="Its name in every `source` column, which gives no access to it.",
    ),
    sa.Column("title", Text),
    flag("remembered", "It was named to a command, and is read although no setting names it."),
    flag("write_back"),
    sa.Column(
        "tab_months",
        JSONB,
        nullable=False,
        server_default="{}",
        comment="The month given to each tab, kept so that its year does not drift.",
    ),
    sa.Column("sole_month", Text, comment="The month of a source that has no month tabs."),
    sa.Column("last_read_at", Timestamp),
    sa.Column("error", Text, comment="Why the last read failed."),
    sa.Column(
        "notices",
        JSONB,
        nullable=False,
        server_default="[]",
        comment="What the last read passed over or doubted.",
    ),
    *(
        sa.Column(name, JSONB, nullable=False, server_default=empty, comment=comment)
        for name, empty, comment in (
            ("undated_tabs", "[]", "The tabs whose names leave their month open."),
            ("chosen_months", "{}", "The month that a person gave to such a tab."),
            ("chosen_columns", "{}", "The column that a person chose for each role."),
        )
    ),
    comment="One row per spreadsheet that was ever named.",
)

uploads = sa.Table(
    "uploads",
    metadata,
    id_column(),
    sa.Column("name", Text, nullable=False),
    sa.Column("content", sa.LargeBinary, nullable=False),
    sa.Column("is_draft", sa.Boolean, nullable=False),
    sa.Column("uploaded_at", Timestamp, nullable=False),
    sa.Index("uploads_name", "name", unique=True, postgresql_where=sa.text("NOT is_draft")),
    comment="One row per spreadsheet file that was uploaded on the dashboard.",
)

sheet_reads = sa.Table(
    "sheet_reads",
    metadata,
    sa.Column("source", Text, primary_key=True),
    sa.Column("month", Text, primary_key=True),
    sa.Column("read_at", Timestamp, nullable=False),
    sa.Column("row_count", sa.Integer, nullable=False),
    sa.Column("link_count", sa.Integer, nullable=False),
    sa.Column("is_linked", sa.Boolean, nullable=False, comment="Its links have been stored."),
    comment="One row per source and month: the latest read of its tabs.",
)

raw_sheet_rows = sa.Table(
    "raw_sheet_rows",
    metadata,
    sa.Column("source", Text, primary_key=True),
    sa.Column("month", Text, primary_key=True),
    sa.Column("tab_position", sa.Integer, primary_key=True),
    sa.Column("row", sa.Integer, primary_key=True),
    sa.Column("tab", Text, comment="Null in a CSV file."),
    sa.Column("cells", JSONB, nullable=False, comment="Their text, without any URL's query."),
    sa.Column("links", JSONB, nullable=False, comment="Shown or hidden, in canonical form."),
    *_row_facts(),
    sa.Column("extracted_at", Timestamp, nullable=False),
    comment="One row per row of a tab, as last read.",
)

sheet_entries = sa.Table(
    "sheet_entries",
    metadata,
    id_column(),
    sa.Column("url", Text, comment="Null for a row with no LinkedIn link."),
    sa.Column(
        "url_canonical", sa.Text(collation="C"), sa.Computed(CANONICAL_URL_SQL, persisted=True)
    ),
    sa.Column(
        "key",
        sa.Text(collation="C"),
        sa.Computed(ENTRY_KEY_SQL, persisted=True),
        nullable=False,
        unique=True,
    ),
    sa.Column("identity", Text, nullable=False, comment="A kind and a key, like job:4012345678."),
    sa.Column("classification", Text, comment="job, post or unknown."),
    sa.Column("status", one_of(LinkStatus), nullable=False, server_default="new"),
    sa.Column("company_hint", Text, comment="The company that the URL itself names."),
    sa.Column("job_hint", Text, comment="The job title that the URL itself names."),
    sa.Column("country_hint", Text, comment="The country in a job URL's host, such as de."),
    *_row_facts(),
    sa.Column("source", Text, nullable=False, comment="With tab, row, month: its first sighting."),
    sa.Column("tab", Text),
    sa.Column("row", sa.Integer, nullable=False),
    sa.Column("month", Text, nullable=False),
    sa.Column("first_seen_at", Timestamp, nullable=False),
    sa.Column("extracted_at", Timestamp, nullable=False, comment="When a sheet last showed it."),
    reference("company_id", "companies", nullable=True, index=True),
    sa.Column("no_company_reason", Text),
    sa.Column("present_source", Text, comment="With tab and row: where it stands, or last stood."),
    sa.Column("present_tab", Text),
    sa.Column("present_row", sa.Integer),
    sa.Column("removed_at", Timestamp, comment="When the last of its rows was deleted."),
    sa.Column("typed_company", Text, comment="A person's name or website, if its row has neither."),
    sa.Index(
        "sheet_entries_removed_rows_idx",
        "present_row",
        postgresql_where=sa.text("url IS NULL AND removed_at IS NOT NULL"),
    ),
    comment="One row per LinkedIn object, and per name and website in a row that has no link.",
    # Every read updates every link. With room on its page, an update touches no index.
    postgresql_with={"fillfactor": 45},
)

# A row with no link counts only while it is there. A link is history, and counts for good.
IS_LISTED = sheet_entries.c.url.is_not(None) | sheet_entries.c.removed_at.is_(None)

_LINK_COLUMNS = """
    id url url_canonical identity classification status company_hint company website company_slug
    title notes source tab row month first_seen_at extracted_at company_id no_company_reason
    job_hint country_hint
"""
# A view, and so no part of the metadata that is backed up and compared.
linkedin_links = sa.Table(
    "linkedin_links",
    sa.MetaData(),
    *(
        sa.Column(each.name, each.type, primary_key=each.primary_key, comment=each.comment)
        for each in sheet_entries.c[*_LINK_COLUMNS.split()]
    ),
    sa.ForeignKeyConstraint(["company_id"], [companies.c.id]),
    comment="One row per LinkedIn object, however often and in whatever form it was pasted.",
)

link_sightings = sa.Table(
    "link_sightings",
    metadata,
    _link_id(),
    sa.Column("source", Text, primary_key=True),
    sa.Column("month", Text, primary_key=True),
    sa.Column(
        "occurrence",
        sa.Integer,
        primary_key=True,
        comment="Counts the link's rows in the source's month. Sorting leaves it be.",
    ),
    sa.Column("tab", Text),
    sa.Column("row", sa.Integer, nullable=False),
    sa.Column("company_hint", Text),
    *_row_facts(),
    sa.Column("first_seen_at", Timestamp, nullable=False),
    sa.Column("removed_at", Timestamp, comment="When a read first missed it."),
    comment="One row per row in which a sheet entry stands, or once stood.",
)

revised_links = sa.Table(
    "revised_links",
    metadata,
    _link_id(),
    flag("is_reworded", "It may now mean another company.", default=True),
    comment="One row per queued entry whose company must be matched again.",
)

link_events = sa.Table(
    "link_events",
    metadata,
    _link_id(),
    sa.Column("event", Text, primary_key=True),
    sa.Column("classification", Text),
    sa.Column("occurred_at", Timestamp, nullable=False),
    comment="One row per link that was classified and moved from new to queued.",
)
