"""Writes each message that is ready, and queues it in the same transaction."""

from datetime import datetime

import sqlalchemy as sa

from pipeline_defs.db.database import Database
from pipeline_defs.db.locks import lock_until_commit
from pipeline_defs.db.tables.reporting import AlertStatus, alert_events, price_alerts
from pipeline_defs.reporting.alerts import bundles, events
from pipeline_defs.reporting.alerts.bundles import Bundle
from pipeline_defs.reporting.alerts.messages import compose
from pipeline_defs.reporting.alerts.rules import rules_in_force
from pipeline_defs.settings import Settings
from pipeline_defs.stages import Stage
from pipeline_defs.work.queue import enqueue, enqueue_from

# Few enough for one tick of a sensor. The rest keep waiting.
_MOST_PER_CALL = 200

_alert = price_alerts.c


def enqueue_due(db: Database, settings: Settings, most: int | None = _MOST_PER_CALL) -> int:
    """Queues the alerts that are ready, and the undelivered ones whose next try is due."""
    now = db.now()
    with db.begin() as conn:
        lock_until_commit(conn, "alert outbox")
        ready = _ready(conn, settings, now)[:most]
        posted = sum(_post(conn, settings, bundle, now) for bundle in ready)
        return posted + enqueue_undelivered(conn, due_by=now)


def enqueue_undelivered(conn: sa.Connection, due_by: datetime | None = None) -> int:
    is_due = _alert.retry_at.is_not(None) if due_by is None else _alert.retry_at <= due_by
    wanted = sa.select(_alert.id.label("key")).where(is_due)
    return enqueue_from(conn, Stage.ALERT, wanted, only_if_idle=True)


def _ready(conn: sa.Connection, settings: Settings, now: datetime) -> list[Bundle]:
    rules = rules_in_force(conn)
    events.note_changes(conn, rules, now)
    events.note_failing_items(conn, rules, now)
    events.note_incidents(conn, rules, now)
    if not bundles.has_waiting_events(conn):
        return []
    busy_sites = bundles.sites_being_checked(conn)
    # Again, since a site's last check may have committed between the two looks above.
    events.note_changes(conn, rules, now)
    return bundles.ready_bundles(conn, settings, now, busy_sites)


def _post(conn: sa.Connection, settings: Settings, bundle: Bundle, now: datetime) -> bool:
    """Whether a message was queued. With no URL it is only recorded, and never sent later."""
    can_send = settings.notify_urls is not None
    which = events.is_among(alert_events.c.id, bundle.event_ids)
    message = compose(conn, settings, bundle.kind, which)
    if message is None:
        conn.execute(alert_events.update().where(which).values(delivery=None))
        return False
    alert_id = conn.execute(
        price_alerts.insert()
        .values(
            kind=bundle.kind,
            domain_id=bundle.domain_id,
            title=message.title,
            body=message.body,
            status=AlertStatus.PENDING if can_send else AlertStatus.RECORDED,
            created_at=now,
        )
        .returning(_alert.id)
    ).scalar_one()
    conn.execute(alert_events.update().where(which).values(alert_id=alert_id))
    if can_send:
        enqueue(conn, Stage.ALERT, alert_id)
    return can_send
