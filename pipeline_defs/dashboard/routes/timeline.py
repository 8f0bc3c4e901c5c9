"""A company's timeline: its LinkedIn links, new pages and price changes, newest first."""

from datetime import datetime, timedelta
from enum import StrEnum

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import aggregate_order_by, array

from pipeline_defs.dashboard.routes.changes import (
    ChangeFilter,
    ChangeRecord,
    fetch_changes,
    matching_changes,
)
from pipeline_defs.dashboard.web.context import Context
from pipeline_defs.dashboard.web.records import (
    FromQuery,
    Id,
    Paged,
    Paging,
    Record,
    Select,
    api_router,
    page_of,
    rows_with_total,
)
from pipeline_defs.db.tables.catalog import pages
from pipeline_defs.db.tables.companies import companies
from pipeline_defs.db.tables.intake import linkedin_links
from pipeline_defs.db.tables.tracking import price_changes

api = api_router("Companies")

# The pages that a site's first crawl finds are not new, and a large site takes hours to crawl.
_FIRST_CRAWL = timedelta(hours=12)
_PAGES_NAMED = 3


class TimelineKind(StrEnum):
    JOB = "job"
    POST = "post"
    LINK = "link"
    NEW_PAGES = "new_pages"
    CHANGE = "change"


class TimelineFilter(Paging):
    kind: TimelineKind | None = None


class EventRecord(Record):
    at: datetime
    kind: TimelineKind
    title: str | None
    urls: list[str]
    """The link, or the first few of the day's new pages."""
    count: int
    """How many pages were new that day. For other kinds, 1."""
    change: ChangeRecord | None


@api.get("/companies/{company_id}/timeline")
def list_events(
    ctx: Context, company_id: Id, wanted: FromQuery[TimelineFilter]
) -> Paged[EventRecord]:
    """A company's job links, posts, new pages and price changes, newest first."""
    parts = _links(company_id), _new_pages(company_id), _changes(company_id, ctx.db.now())
    events = sa.union_all(*parts).subquery()
    query = sa.select(events).order_by(events.c.at.desc(), events.c.kind, events.c.key)
    if wanted.kind:
        query = query.where(events.c.kind == wanted.kind.value)
    with ctx.begin_for(companies, company_id) as conn:
        rows, total = rows_with_total(conn, query, wanted)
        ids = [row.key for row in rows if row.kind == TimelineKind.CHANGE]
        changes = {(TimelineKind.CHANGE, change.id): change for change in fetch_changes(conn, ids)}
    items = [EventRecord(**row._asdict(), change=changes.get((row.kind, row.key))) for row in rows]
    return page_of(items, total, wanted)


def _links(company_id: int) -> Select:
    link = linkedin_links.c
    is_known = link.classification.in_([TimelineKind.JOB.value, TimelineKind.POST.value])
    return sa.select(
        link.first_seen_at.label("at"),
        sa.case((is_known, link.classification), else_=TimelineKind.LINK.value).label("kind"),
        link.id.label("key"),
        link.title,
        array([link.url]).label("urls"),
        sa.literal(1).label("count"),
    ).where(link.company_id == company_id)


def _new_pages(company_id: int) -> Select:
    page = pages.c
    its_domain = sa.select(companies.c.domain_id).where(companies.c.id == company_id)
    is_its = page.domain_id == its_domain.scalar_subquery()
    first_read = sa.select(sa.func.min(page.first_seen_at)).where(is_its).correlate(None)
    urls = sa.func.array_agg(aggregate_order_by(page.url, page.id))
    return (
        sa.select(
            sa.func.min(page.first_seen_at),
            sa.literal(TimelineKind.NEW_PAGES.value),
            sa.func.min(page.id),
            sa.null(),
            urls[1:_PAGES_NAMED],
            sa.func.count(),
        )
        .where(is_its, page.first_seen_at > first_read.scalar_subquery() + _FIRST_CRAWL)
        .group_by(sa.cast(page.first_seen_at, sa.Date))
    )


def _changes(company_id: int, now: datetime) -> Select:
    return matching_changes(ChangeFilter(company=company_id), now).with_only_columns(
        price_changes.c.changed_at,
        sa.literal(TimelineKind.CHANGE.value),
        price_changes.c.id,
        sa.null(),
        sa.literal([], sa.ARRAY(sa.Text)),
        sa.literal(1),
    )
