"""Queries on what intake has stored: the asset checks' violations, and each month's counts."""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from pipeline_defs.config.settings import Settings
from pipeline_defs.db.database import Database
from pipeline_defs.db.tables.intake import (
    link_events,
    link_sightings,
    linkedin_links,
    raw_sheet_rows,
    sheet_entries,
    sheet_reads,
    sources,
)
from pipeline_defs.intake.entries import is_new_in
from pipeline_defs.intake.sources import all_sources, cannot_read
from pipeline_defs.links.linkedin import Classification

_entry = sheet_entries.c

_raw, _link, _event, _seen = raw_sheet_rows.c, linkedin_links.c, link_events.c, link_sightings.c
_count = sa.func.count

ROWS = sa.select(
    _raw.month, _count().label("rows"), _count().filter(_raw.links != []).label("rows_with_links")
).group_by(_raw.month)

# A link belongs to the month in which it was first seen. Later months repeat it.
LINKS = (
    sa.select(
        _seen.month,
        _count(_link.id.distinct()).filter(_link.month == _seen.month).label("links"),
        _count(_link.id.distinct()).filter(_link.month != _seen.month).label("repeated_links"),
    )
    .join(linkedin_links, _link.id == _seen.link_id)
    .where(_seen.removed_at.is_(None) | (_link.month == _seen.month))
    .group_by(_seen.month)
)

QUEUED = (
    sa.select(
        _link.month,
        _count().label("queued"),
        *(_count().filter(_event.classification == k).label(k.value) for k in Classification),
    )
    .join(link_events, _event.link_id == _link.id)
    .group_by(_link.month)
)


def duplicate_links(db: Database) -> list[str]:
    """LinkedIn objects stored under two URLs, which the unique index does not prevent."""
    repeated = sa.select(_entry.identity).group_by(_entry.identity).having(sa.func.count() > 1)
    with db.begin() as conn:
        return list(conn.scalars(repeated.order_by(_entry.identity)))


def links_left_new(
    db: Database, stored_before: datetime, months: Collection[str] | None = None
) -> list[str]:
    """Links that were not queued. One stored later may belong to a run that is still going."""
    is_left = is_new_in(months) & (_entry.first_seen_at < stored_before)
    left = sa.select(sa.func.coalesce(_entry.url, _entry.identity)).where(is_left)
    with db.begin() as conn:
        return list(conn.scalars(left.order_by(_entry.id)))


def months_without_links(db: Database, settings: Settings) -> list[str]:
    """A sentence for each month whose rows name no link and no company.

    It covers the current sources, and any other sheet that was read within the hour.
    """
    read = sheet_reads.c
    current = [source.label for source in all_sources(db, settings)]
    matters = read.source.in_(current) | (read.read_at > db.now() - timedelta(hours=1))
    names_a_company = sa.exists().where(
        (_raw.source == read.source) & (_raw.month == read.month),
        sa.func.coalesce(_raw.company, _raw.website, _raw.pricing_page).is_not(None),
    )
    linkless = sheet_reads.select().where(
        matters, read.row_count > 0, read.link_count == 0, ~names_a_company
    )
    with db.begin() as conn:
        return [
            f"{row.source}: no row of {row.month} holds a LinkedIn link, a website or a company's "
            f"name (rows: {row.row_count})."
            for row in conn.execute(linkless.order_by(read.source, read.month))
        ]


def unreadable_sources(db: Database, settings: Settings) -> list[str]:
    """A sentence for each configured or remembered source whose last read failed."""
    failed = sa.select(sources.c.location, sources.c.error).where(sources.c.error.is_not(None))
    with db.begin() as conn:
        errors = {row.location: row.error for row in conn.execute(failed)}
    return [
        cannot_read(source, errors[source.location])
        for source in all_sources(db, settings)
        if source.location in errors
    ]


def counts_by_month(
    conn: sa.Connection, query: sa.Select[*tuple[Any, ...]], months: Collection[str]
) -> dict[str, dict[str, int]]:
    """Runs ROWS, LINKS or QUEUED. The first count of each month is its number of rows."""
    month, *counts = query.selected_columns
    found = {key: values for key, *values in conn.execute(query.where(month.in_(months)))}
    names, zeros = [count.name for count in counts], [0] * len(counts)
    return {key: dict(zip(names, found.get(key, zeros), strict=True)) for key in months}


def months_read_since(conn: sa.Connection, moment: datetime) -> set[str]:
    return set(conn.scalars(sa.select(sheet_reads.c.month).where(sheet_reads.c.read_at >= moment)))
