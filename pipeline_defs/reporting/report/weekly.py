"""Makes the week's report, and sends its summary if PRICETRAIL_WEEKLY_REPORT is on."""

from datetime import timedelta

import sqlalchemy as sa

from pipeline_defs.daily import start_of_day
from pipeline_defs.db.database import Database
from pipeline_defs.db.locks import lock_until_commit
from pipeline_defs.db.tables.reporting import AlertKind, price_alerts
from pipeline_defs.reporting.alerts.outbox import queue_message
from pipeline_defs.reporting.report.contents import Report, build_report
from pipeline_defs.settings import Settings


def publish_report(db: Database, settings: Settings) -> Report:
    """Queues at most one message in a calendar week, so a run can safely be repeated."""
    report = build_report(db, settings)
    if not settings.weekly_report:
        return report
    monday = start_of_day(settings, report.until.date() - timedelta(report.until.weekday()))
    alert = price_alerts.c
    was_queued = sa.exists().where(alert.kind == AlertKind.REPORT, alert.created_at >= monday)
    body = report.summary()
    if settings.public_url:
        # First, since a message that is too long for its service loses its end.
        body = f"{settings.public_url}/report?since={report.since.date()}\n{body}"
    with db.begin() as conn:
        lock_until_commit(conn, "weekly report")
        if not conn.scalar(sa.select(was_queued)):
            title = f"Pricing report, {report.period}"
            queue_message(conn, settings, db.now(), AlertKind.REPORT, title, body)
    return report
