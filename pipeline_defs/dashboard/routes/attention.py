"""The Needs attention page and its API: the problems that a person has to fix.

It lists unreadable sheets, sites that are down or rate-limited, links that gave no price,
uncertain websites, companies without rows, and work that failed on every attempt.
"""

from datetime import datetime

import sqlalchemy as sa
from fastapi import Response

from pipeline_defs.config.stages import Stage
from pipeline_defs.dashboard.routes.companies import (
    LOST_ITS_ROWS,
    CompanyName,
    CompanyWebsite,
    LeadRecord,
    fetch_leads,
)
from pipeline_defs.dashboard.routes.dismissals import EntryKind, is_dismissed
from pipeline_defs.dashboard.routes.exports import SourceRecord, select_sources
from pipeline_defs.dashboard.routes.links import LinkFilter, list_links
from pipeline_defs.dashboard.routes.operations import run_url
from pipeline_defs.dashboard.web.context import Context
from pipeline_defs.dashboard.web.pages import PageRouter, render
from pipeline_defs.dashboard.web.records import (
    FromQuery,
    Id,
    Input,
    Paged,
    PageNumber,
    Paging,
    Record,
    Select,
    api_router,
    count_rows,
    fetch,
    fetch_page,
    page_of,
    rows_with_total,
)
from pipeline_defs.db.tables.catalog import ItemState, tracked_items
from pipeline_defs.db.tables.companies import (
    IS_ACTIVE,
    WebsiteStatus,
    companies,
    deep_scans,
    dismissals,
    domains,
)
from pipeline_defs.db.tables.intake import sheet_entries, sheet_reads, sources
from pipeline_defs.db.tables.tracking import page_versions
from pipeline_defs.db.tables.web import IS_LONG_OUTAGE, IS_OPEN_OUTAGE, site_outages, site_paces
from pipeline_defs.db.tables.work import WorkStatus, work_items
from pipeline_defs.reporting.wording import counted
from pipeline_defs.work.queue import has_status, retry_dead
from pipeline_defs.work.rate_limits import IS_BACKING_OFF, clear_backoffs

api, pages = api_router("Needs attention"), PageRouter()

_ROWS_PER_SECTION = 10
# In the order in which a person's answer helps most.
_UNCERTAIN = (WebsiteStatus.NEEDS_REVIEW, WebsiteStatus.MATCHED_BY_NAME, WebsiteStatus.NOT_FOUND)
# What to call the row that a stage's key points to.
_SUBJECTS = {
    (Stage.COMPANY,): sheet_entries.c.key,
    (Stage.DEEP_SCAN, Stage.BRIEF): companies.c.name,
    (Stage.DOMAIN, Stage.DOMAIN_SITEMAP, Stage.SITEMAP_IMPORT, Stage.PAGE_CURATION): domains.c.site,
    (Stage.PRICE_CHECK, Stage.MODEL_READ): tracked_items.c.url,
    (Stage.SCREENSHOT,): page_versions.c.url,
}
_company = companies.c


class WebsiteReview(CompanyWebsite):
    """A company whose website a person should confirm or enter."""

    reason: str | None
    leads: list[LeadRecord]


class OutageFilter(Paging):
    only_long: bool = False


class OutageRecord(Record):
    id: int
    company_id: int | None
    site: str
    reason: str
    started_at: datetime
    last_seen_at: datetime
    is_long: bool
    """It has lasted 30 days, so the site's prices are no longer current."""


class RateLimitedSite(Record):
    site: str
    held_until: datetime
    status: int | None
    """The HTTP status with which the site asked for a pause."""


class Lifted(Record):
    lifted: int


class DeadWork(Record):
    """Work that failed on every attempt, and waits for someone to retry it."""

    id: int
    stage: Stage
    subject: str | None
    attempts: int
    error: str | None
    finished_at: datetime | None
    dagster_url: str | None


class Retried(Record):
    retried: int


class _AttentionView(Input):
    links_page: PageNumber = 1
    websites_page: PageNumber = 1
    companies_page: PageNumber = 1
    dead_page: PageNumber = 1
    outages_page: PageNumber = 1
    holds_page: PageNumber = 1


@api.get("/website-reviews")
def list_reviews(ctx: Context, paging: FromQuery[Paging]) -> Paged[WebsiteReview]:
    """The companies whose website is uncertain, was matched only by name, or was not found."""
    rank = sa.case(*((_company.website_status == each, n) for n, each in enumerate(_UNCERTAIN)))
    query = (
        sa.select(*_company["id", "name", "website_status"], deep_scans.c.reason)
        .add_columns(domains.c.site, domains.c.url.label("website"))
        .select_from(companies.outerjoin(domains).outerjoin(deep_scans))
        .where(_company.website_status.in_(_UNCERTAIN), IS_ACTIVE, ~LOST_ITS_ROWS)
        .where(~is_dismissed(EntryKind.WEBSITE))
        .order_by(rank, _company.id.desc())
    )
    with ctx.db.begin() as conn:
        rows, total = rows_with_total(conn, query, paging)
        reviews = [WebsiteReview(**row._asdict(), leads=fetch_leads(conn, row.id)) for row in rows]
    return page_of(reviews, total, paging)


@api.get("/outages")
def list_outages(ctx: Context, wanted: FromQuery[OutageFilter]) -> Paged[OutageRecord]:
    """The sites that are down, longest first."""
    query = _outages(IS_LONG_OUTAGE if wanted.only_long else IS_OPEN_OUTAGE)
    return ctx.db.transact(fetch_page, OutageRecord, query, wanted)


@api.get("/holds")
def list_holds(ctx: Context, paging: FromQuery[Paging]) -> Paged[RateLimitedSite]:
    """The sites that have asked not to be requested for a while."""
    return ctx.db.transact(fetch_page, RateLimitedSite, _rate_limited_sites(), paging)


def _lifted_notice(result: Lifted) -> str:
    return "The waiting checks are queued." if result.lifted else "The wait had already ended."


@api.post("/holds/lift")
@pages.form("/holds/lift", _lifted_notice)
def lift_holds(ctx: Context, site: str | None = None) -> Lifted:
    """Ends the wait for one rate-limited site, or for all, and queues the delayed checks."""
    return Lifted(lifted=ctx.db.transact(clear_backoffs, site))


@api.get("/dead-work")
def list_dead_work(ctx: Context, paging: FromQuery[Paging]) -> Paged[DeadWork]:
    """Work that failed on every attempt."""
    work = work_items.c
    subjects = [
        (work.stage.in_(stages), sa.select(name).where(name.table.c.id == work.key).label(None))
        for stages, name in _SUBJECTS.items()
    ]
    query = (
        sa.select(*work["id", "stage", "attempts", "error", "finished_at"])
        .add_columns(sa.case(*subjects).label("subject"), run_url(ctx, work.run_id))
        .where(has_status(WorkStatus.DEAD), ~is_dismissed(EntryKind.WORK))
        .order_by(work.id.desc())
    )
    return ctx.redacted(ctx.db.transact(fetch_page, DeadWork, query, paging))


def _retried_notice(result: Retried) -> str:
    return f"Queued {counted(result.retried, 'task')} again."


@api.post("/dead-work/retry")
@pages.form("/dead-work/retry", _retried_notice)
def retry_all(ctx: Context, stage: Stage | None = None) -> Retried:
    """Gives all dead work, or one stage's, a fresh set of attempts."""
    return Retried(retried=ctx.db.transact(retry_dead, stage=stage))


@api.post("/dead-work/{work_id}/retry")
@pages.form("/dead-work/{work_id}/retry", _retried_notice)
def retry_one(ctx: Context, work_id: Id) -> Retried:
    """Gives one dead task a fresh set of attempts."""
    return Retried(retried=ctx.db.transact(retry_dead, ids=[work_id]))


@pages.get("/attention")
def attention_page(ctx: Context, wanted: FromQuery[_AttentionView]) -> Response:
    def section(page: int) -> Paging:
        return Paging(page=page, per_page=_ROWS_PER_SECTION)

    stopped = LinkFilter(needs_attention=True, with_rows=True, **dict(section(wanted.links_page)))
    unnamed = (
        sa.select(*_company["id", "name"])
        .where(IS_ACTIVE, LOST_ITS_ROWS, ~is_dismissed(EntryKind.COMPANY))
        .order_by(_company.id.desc())
    )
    outages = _outages(IS_LONG_OUTAGE & ~is_dismissed(EntryKind.OUTAGE))
    limited = _rate_limited_sites().where(~is_dismissed(EntryKind.HOLD))
    return render(
        ctx,
        "attention.html",
        sources=_sources_with_problems(ctx),
        outages=ctx.db.transact(fetch_page, OutageRecord, outages, section(wanted.outages_page)),
        holds=ctx.db.transact(fetch_page, RateLimitedSite, limited, section(wanted.holds_page)),
        links=list_links(ctx, stopped),
        reviews=list_reviews(ctx, section(wanted.websites_page)),
        without_rows=ctx.db.transact(
            fetch_page, CompanyName, unnamed, section(wanted.companies_page)
        ),
        dead=list_dead_work(ctx, section(wanted.dead_page)),
        dismissed=ctx.db.transact(count_rows, dismissals.select()),
    )


def _sources_with_problems(ctx: Context) -> list[SourceRecord]:
    """The sheets whose last read failed, or skipped something."""
    is_in_use = sa.exists().where(sheet_reads.c.source == sources.c.label)
    has_notices = (sa.func.jsonb_array_length(sources.c.notices) > 0) & is_in_use
    query = select_sources().where(
        sources.c.error.is_not(None) | has_notices, ~is_dismissed(EntryKind.SOURCE)
    )
    return ctx.redacted(ctx.db.transact(fetch, SourceRecord, query))


def _outages(is_wanted: sa.ColumnElement[bool]) -> Select:
    item, outage = tracked_items.c, site_outages.c
    is_checked = sa.exists().where(item.domain_id == domains.c.id, item.state == ItemState.ACTIVE)
    return (
        sa.select(domains.c.site, *outage["id", "reason", "started_at", "last_seen_at"])
        .add_columns(IS_LONG_OUTAGE.label("is_long"), _company.id.label("company_id"))
        .join_from(site_outages, domains)
        .outerjoin(companies, _company.domain_id == domains.c.id)
        .where(is_wanted, is_checked)
        .order_by(outage.id)
    )


def _rate_limited_sites() -> Select:
    limit = site_paces.c
    query = sa.select(limit.site, limit.held_until, limit.held_by_status.label("status"))
    return query.where(IS_BACKING_OFF).order_by(limit.held_until.desc(), limit.site)
