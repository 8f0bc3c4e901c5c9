"""Alerts that were raised, and briefs that were written."""

import datetime as dt
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from pipeline_defs.config.settings import Settings
from pipeline_defs.dashboard.queries.records import Page, Paging, Record, fetch, fetch_page, found
from pipeline_defs.db.tables.reporting import (
    IS_UNDELIVERED,
    AlertKind,
    AlertStatus,
    BriefMethod,
    price_alerts,
)
from pipeline_defs.reporting.briefs.stage import current_brief


class Alert(Record):
    id: int
    kind: AlertKind
    title: str
    body: str
    status: AlertStatus
    """`recorded` means that there was no notification URL to send it to."""
    error: str | None
    tags: list[str]
    """Of the channels that it is for. `all` is every channel."""
    created_at: dt.datetime
    sent_at: dt.datetime | None


class AlertFilter(Paging):
    undelivered: bool = False
    """Only those that are `retrying` or `failed`."""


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


def list_alerts(conn: sa.Connection, wanted: AlertFilter) -> Page[Alert]:
    query = sa.select(price_alerts).order_by(price_alerts.c.id.desc())
    return fetch_page(
        conn, Alert, query.where(IS_UNDELIVERED) if wanted.undelivered else query, wanted
    )


def lock_alert(conn: sa.Connection, alert_id: int) -> Alert:
    query = sa.select(price_alerts).filter_by(id=alert_id).with_for_update()
    return found(fetch(conn, Alert, query), "alert", alert_id)


def latest_brief(
    conn: sa.Connection, company_id: int, now: dt.datetime, settings: Settings
) -> Brief | None:
    brief = current_brief(conn, company_id, now, ZoneInfo(settings.scheduler_timezone))
    return Brief.model_validate(brief) if brief else None
