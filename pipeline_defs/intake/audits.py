"""What should hold after intake, as queries that return what does not."""

from collections.abc import Collection
from datetime import datetime, timedelta

import sqlalchemy as sa

from pipeline_defs.config.settings import Settings
from pipeline_defs.db.database import Database
from pipeline_defs.db.tables.intake import (
    raw_sheet_rows,
    sheet_entries,
    sheet_reads,
    sources,
)
from pipeline_defs.intake.classifying import is_new_in
from pipeline_defs.intake.sources import all_sources, cannot_read

_link = sheet_entries.c


def duplicate_links(db: Database) -> list[str]:
    """Objects stored under two URLs. The unique index alone rules out only one URL twice."""
    repeated = sa.select(_link.identity).group_by(_link.identity).having(sa.func.count() > 1)
    with db.begin() as conn:
        return list(conn.scalars(repeated.order_by(_link.identity)))


def links_left_new(
    db: Database, stored_before: datetime, months: Collection[str] | None = None
) -> list[str]:
    """A link stored later belongs to a run that may be about to queue it."""
    is_left = is_new_in(months) & (_link.first_seen_at < stored_before)
    with db.begin() as conn:
        return list(
            conn.scalars(
                sa.select(sa.func.coalesce(_link.url, _link.identity))
                .where(is_left)
                .order_by(_link.id)
            )
        )


def months_without_links(db: Database, settings: Settings) -> list[str]:
    """Of the current sources, and of any sheet that was read once within the hour."""
    read = sheet_reads.c
    current = [source.label for source in all_sources(db, settings)]
    matters = read.source.in_(current) | (read.read_at > db.now() - timedelta(hours=1))
    raw = raw_sheet_rows.c
    names_a_company = sa.exists().where(
        (raw.source == read.source) & (raw.month == read.month),
        sa.func.coalesce(raw.company, raw.website, raw.pricing_page).is_not(None),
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
