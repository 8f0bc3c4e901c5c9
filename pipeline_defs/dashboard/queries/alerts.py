"""Alerts that were raised, and briefs that were written."""

import datetime as dt
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from pipeline_defs.dashboard.queries.records import Page, Paging, Record, fetch_page
from pipeline_defs.db.tables.reporting import AlertKind, AlertStatus, BriefMethod, price_alerts
from pipeline_defs.reporting.briefs.current import current_brief
from pipeline_defs.settings import Settings


class Alert(Record):
    id: int
    kind: AlertKind
    title: str
    body: str
    status: AlertStatus
    """`recorded` means that there was no notification URL to send it to."""
    error: str | None
    created_at: dt.datetime
    sent_at: dt.datetime | None


class Citation(Record):
    number: int
    date: dt.date
    text: str
    url: str | None


class Brief(Record):
    text: str
    """Plain text, with citations like [1]."""
    citations: list[Citation]
    method: BriefMethod
    written_at: dt.datetime


def list_alerts(conn: sa.Connection, paging: Paging) -> Page[Alert]:
    query = sa.select(price_alerts).order_by(price_alerts.c.id.desc())
    return fetch_page(conn, Alert, query, paging)


def latest_brief(
    conn: sa.Connection, company_id: int, now: dt.datetime, settings: Settings
) -> Brief | None:
    brief = current_brief(conn, company_id, now, ZoneInfo(settings.scheduler_timezone))
    return Brief.model_validate(brief) if brief else None
