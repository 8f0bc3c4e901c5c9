"""What a company did: its links, new pages and price moves, on one timeline."""

from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import aggregate_order_by, array

from pipeline_defs.dashboard.queries.changes import (
    Change,
    ChangeFilter,
    describe_changes,
    matching_changes,
)
from pipeline_defs.dashboard.queries.records import Page, Paging, Record, page_of, rows_with_total
from pipeline_defs.db.tables.catalog import pages
from pipeline_defs.db.tables.companies import companies
from pipeline_defs.db.tables.intake import linkedin_links
from pipeline_defs.db.tables.tracking import price_changes

# What a site's first reading finds is not news, and a large site takes hours to read.
_FIRST_READING = timedelta(hours=12)
_PAGES_NAMED = 3


class EventKind(StrEnum):
    JOB = "job"
    POST = "post"
    LINK = "link"
    NEW_PAGES = "new_pages"
    CHANGE = "change"


class TimelineFilter(Paging):
    kind: EventKind | None = None


class Event(Record):
    at: datetime
    kind: EventKind
    title: str | None
    urls: list[str]
    """The link, or the first few of the day's new pages."""
    count: int
    """How many pages were new that day. For other kinds, 1."""
    change: Change | None


def list_events(
    conn: sa.Connection, company_id: int, wanted: TimelineFilter, now: datetime
) -> Page[Event]:
    moves = _changes(company_id, now)
    events = sa.union_all(_links(company_id), _new_pages(company_id), moves).subquery()
    query = sa.select(events).order_by(events.c.at.desc(), events.c.kind, events.c.key)
    if wanted.kind:
        query = query.where(events.c.kind == wanted.kind.value)
    rows, total = rows_with_total(conn, query, wanted)
    ids = [row.key for row in rows if row.kind == EventKind.CHANGE]
    changes = {(EventKind.CHANGE, change.id): change for change in describe_changes(conn, ids)}
    items = [Event(**row._asdict(), change=changes.get((row.kind, row.key))) for row in rows]
    return page_of(items, total, wanted)


def _links(company_id: int) -> sa.Select[*tuple[Any, ...]]:
    link = linkedin_links.c
    is_known = link.classification.in_([EventKind.JOB.value, EventKind.POST.value])
    return sa.select(
        link.first_seen_at.label("at"),
        sa.case((is_known, link.classification), else_=EventKind.LINK.value).label("kind"),
        link.id.label("key"),
        link.title,
        array([link.url]).label("urls"),
        sa.literal(1).label("count"),
    ).where(link.company_id == company_id)


def _new_pages(company_id: int) -> sa.Select[*tuple[Any, ...]]:
    page = pages.c
    its_domain = sa.select(companies.c.domain_id).where(companies.c.id == company_id)
    is_its = page.domain_id == its_domain.scalar_subquery()
    first_read = sa.select(sa.func.min(page.first_seen_at)).where(is_its).correlate(None)
    urls = sa.func.array_agg(aggregate_order_by(page.url, page.id))
    return (
        sa.select(
            sa.func.min(page.first_seen_at),
            sa.literal(EventKind.NEW_PAGES.value),
            sa.func.min(page.id),
            sa.null(),
            urls[1:_PAGES_NAMED],
            sa.func.count(),
        )
        .where(is_its, page.first_seen_at > first_read.scalar_subquery() + _FIRST_READING)
        .group_by(sa.cast(page.first_seen_at, sa.Date))
    )


def _changes(company_id: int, now: datetime) -> sa.Select[*tuple[Any, ...]]:
    return matching_changes(ChangeFilter(company=company_id), now).with_only_columns(
        price_changes.c.changed_at,
        sa.literal(EventKind.CHANGE.value),
        price_changes.c.id,
        sa.null(),
        sa.literal([], sa.ARRAY(sa.Text)),
        sa.literal(1),
    )
