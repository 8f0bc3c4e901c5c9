"""The machinery's own records: runs, incidents, dead work, unread sources and model calls."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa

from pipeline_defs.config.stages import Stage
from pipeline_defs.dashboard.queries.dismissals import EntryKind, is_dismissed
from pipeline_defs.dashboard.queries.records import Page, Paging, Record, fetch, fetch_page
from pipeline_defs.db.tables.catalog import tracked_items
from pipeline_defs.db.tables.companies import companies, domains
from pipeline_defs.db.tables.intake import sheet_entries, sheet_reads, sources
from pipeline_defs.db.tables.model import CallResult, Purpose, model_calls
from pipeline_defs.db.tables.reporting import sheet_reports
from pipeline_defs.db.tables.tracking import page_versions, scheduler_runs
from pipeline_defs.db.tables.upkeep import incidents
from pipeline_defs.db.tables.work import WorkStatus, work_items
from pipeline_defs.upkeep.scheduler import Scheduler, SchedulerRun
from pipeline_defs.work.queue import has_status
from pipeline_defs.work.quota import is_todays_call

# What to call the row that a stage's key points to.
_SUBJECTS = {
    (Stage.COMPANY,): sheet_entries.c.key,
    (Stage.DEEP_SCAN, Stage.BRIEF): companies.c.name,
    (Stage.DOMAIN, Stage.DOMAIN_SITEMAP, Stage.SITEMAP_IMPORT, Stage.PAGE_CURATION): domains.c.site,
    (Stage.PRICE_CHECK, Stage.MODEL_READ): tracked_items.c.url,
    (Stage.SCREENSHOT,): page_versions.c.url,
}


class Run(SchedulerRun, Record):
    """A round of price checks."""

    dagster_url: str | None


class IncidentFilter(Paging):
    include_closed: bool = False


class Incident(Record):
    id: int
    kind: str
    subject: str
    message: str
    opened_at: datetime
    closed_at: datetime | None


class DeadWork(Record):
    """Work that failed on every attempt, and waits for someone to retry it."""

    id: int
    stage: Stage
    subject: str | None
    attempts: int
    error: str | None
    finished_at: datetime | None
    dagster_url: str | None


class Source(Record):
    id: int
    location: str
    """A file's path, or a Google Sheet's label: its address would give access to it."""
    title: str | None
    write_back: bool
    last_read_at: datetime | None
    error: str | None
    """Why the last read failed."""
    notices: list[str]
    """What the last read skipped or doubted."""
    written_at: datetime | None
    write_error: str | None


class ModelCallFilter(Paging):
    today: bool = False
    """Only those that count towards today's quota."""


class ModelCall(Record):
    id: int
    purpose: Purpose
    model: str
    started_at: datetime
    result: CallResult | None
    input_tokens: int | None
    output_tokens: int | None
    duration_secs: float | None


def list_runs(conn: sa.Connection, paging: Paging, scheduler: Scheduler) -> Page[Run]:
    query = sa.select(scheduler_runs, _run_url(scheduler, scheduler_runs.c.dagster_run_id))
    return fetch_page(conn, Run, query.order_by(scheduler_runs.c.id.desc()), paging)


def list_incidents(conn: sa.Connection, wanted: IncidentFilter) -> Page[Incident]:
    query = sa.select(incidents).order_by(incidents.c.id.desc())
    if not wanted.include_closed:
        query = query.where(incidents.c.closed_at.is_(None))
    return fetch_page(conn, Incident, query, wanted)


def list_dead_work(conn: sa.Connection, paging: Paging, scheduler: Scheduler) -> Page[DeadWork]:
    work = work_items.c
    subjects = [
        (work.stage.in_(stages), sa.select(name).where(name.table.c.id == work.key).label(None))
        for stages, name in _SUBJECTS.items()
    ]
    query = sa.select(
        *work["id", "stage", "attempts", "error", "finished_at"],
        sa.case(*subjects).label("subject"),
        _run_url(scheduler, work.run_id),
    ).where(has_status(WorkStatus.DEAD), ~is_dismissed(EntryKind.WORK))
    return fetch_page(conn, DeadWork, query.order_by(work.id.desc()), paging)


def list_sources(conn: sa.Connection) -> list[Source]:
    report = sheet_reports.c
    query = sa.select(
        *sources.c["id", "title", "write_back", "last_read_at", "error", "notices"],
        sources.c.label.label("location"),
        report.written_at,
        report.error.label("write_error"),
    )
    return fetch(conn, Source, query.outerjoin(sheet_reports).order_by(sources.c.id))


def list_troubled_sources(conn: sa.Connection) -> list[Source]:
    """Those whose last read failed, or passed something over."""
    is_in_use = sa.exists().where(sheet_reads.c.source == sources.c.label)
    has_notices = (sa.func.jsonb_array_length(sources.c.notices) > 0) & is_in_use
    troubled = sa.select(sources.c.id).where(
        sources.c.error.is_not(None) | has_notices, ~is_dismissed(EntryKind.SOURCE)
    )
    ids = set(conn.scalars(troubled))
    return [source for source in list_sources(conn) if source.id in ids]


def list_model_calls(conn: sa.Connection, wanted: ModelCallFilter) -> Page[ModelCall]:
    query = sa.select(model_calls).order_by(model_calls.c.id.desc())
    if wanted.today:
        query = query.where(is_todays_call(conn))
    return fetch_page(conn, ModelCall, query, wanted)


def _run_url(scheduler: Scheduler, run_id: sa.ColumnElement[Any]) -> sa.Label[Any]:
    return sa.literal(scheduler.run_url("")).concat(run_id).label("dagster_url")
