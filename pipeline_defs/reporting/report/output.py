"""Renders a report as HTML, and sends its weekly summary if PRICETRAIL_WEEKLY_REPORT is on."""

from datetime import timedelta
from functools import cache
from importlib.resources import files

import jinja2
import sqlalchemy as sa
from markupsafe import Markup

from pipeline_defs.config.settings import Settings
from pipeline_defs.db.database import Database
from pipeline_defs.db.locks import Lock, lock_until_commit
from pipeline_defs.db.tables.reporting import AlertKind, price_alerts
from pipeline_defs.reporting.alerts.outbox import queue_message
from pipeline_defs.reporting.change_kinds import Topic
from pipeline_defs.reporting.report.contents import MAX_UNREAD, Report, build_report
from pipeline_defs.reporting.wording import counted, day, one_line, price_tag
from pipeline_defs.work.daily import start_of_day


def render_file(report: Report, dashboard_url: str | None) -> str:
    """A self-contained page. Without `dashboard_url` it links only to the companies' pages."""
    style = (files(__package__) / "static" / "report.css").read_text(encoding="utf-8")
    article = render_article(report, dashboard_url)
    template = _templates().get_template("file.html")
    return template.render(report=report, style=Markup(style), article=article)


def render_article(report: Report, dashboard_url: str | None) -> Markup:
    """The part that a page embeds. It needs `report.css`. The dashboard passes an empty URL."""
    template = _templates().get_template("article.html")
    return Markup(template.render(report=report, dashboard_url=dashboard_url))


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(counted=counted, day=day, one_line=one_line)
    templates.globals.update(Topic=Topic, MAX_UNREAD=MAX_UNREAD, price_tag=price_tag)
    return templates


def publish_report(db: Database, settings: Settings) -> Report:
    """Builds the week's report. It queues at most one message a week, so it is safe to rerun."""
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
        lock_until_commit(conn, Lock.WEEKLY_REPORT)
        if not conn.scalar(sa.select(was_queued)):
            title = f"Pricing report, {report.period}"
            queue_message(conn, settings, db.now(), AlertKind.REPORT, title, body)
    return report
