"""Writes each message that is ready, and queues it in the same transaction."""

from collections.abc import Collection
from datetime import datetime

import sqlalchemy as sa

from pipeline_defs.clients.notify import ALL
from pipeline_defs.db.database import Database
from pipeline_defs.db.locks import lock_until_commit
from pipeline_defs.db.tables.reporting import (
    AlertKind,
    AlertStatus,
    alert_deliveries,
    alert_events,
    price_alerts,
)
from pipeline_defs.db.tables.work import work_items
from pipeline_defs.reporting.alerts import bundles, events
from pipeline_defs.reporting.alerts.bundles import Bundle
from pipeline_defs.reporting.alerts.messages import compose
from pipeline_defs.reporting.alerts.rules import rules_in_force
from pipeline_defs.settings import Settings
from pipeline_defs.stages import Stage
from pipeline_defs.work.queue import enqueue, enqueue_from, retry_dead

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


def queue_message(
    conn: sa.Connection,
    settings: Settings,
    now: datetime,
    kind: AlertKind,
    title: str,
    body: str,
    tags: Collection[str] = (),
    domain_id: int | None = None,
) -> int:
    """Adds a plain-text message to the outbox, for the channels with these tags or else for all.

    Where it is too long, its last entries are dropped: each line that is not indented starts one.
    With no notification URL it is only recorded. Returns its id.
    """
    can_send = settings.notify_urls is not None
    added = price_alerts.insert().values(
        kind=kind,
        domain_id=domain_id,
        title=title,
        body=body,
        tags=sorted(tags) or [ALL],
        status=AlertStatus.PENDING if can_send else AlertStatus.RECORDED,
        created_at=now,
    )
    alert_id: int = conn.execute(added.returning(_alert.id)).scalar_one()
    if can_send:
        enqueue(conn, Stage.ALERT, alert_id)
    return alert_id


def resend(conn: sa.Connection, which: sa.ColumnElement[bool]) -> int:
    """Queues alerts again, for the channels that have not accepted them, and counts them."""
    reset = price_alerts.update().where(which).values(status=AlertStatus.PENDING, retry_at=None)
    ids = conn.scalars(reset.returning(_alert.id)).all()
    delivery, work = alert_deliveries.c, work_items.c
    is_unanswered = events.is_among(delivery.alert_id, ids) & delivery.delivered_at.is_(None)
    conn.execute(alert_deliveries.delete().where(is_unanswered))
    its_work = sa.select(work.id).where(work.stage == Stage.ALERT, events.is_among(work.key, ids))
    retry_dead(conn, ids=conn.scalars(its_work).all())
    wanted = sa.select(_alert.id.label("key")).where(events.is_among(_alert.id, ids))
    enqueue_from(conn, Stage.ALERT, wanted)
    return len(ids)


def dismiss(conn: sa.Connection, which: sa.ColumnElement[bool]) -> int:
    """Stops trying to deliver alerts, and counts them."""
    ended = price_alerts.update().where(which).values(status=AlertStatus.DISMISSED, retry_at=None)
    return conn.execute(ended).rowcount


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
    """Whether a message was queued for sending."""
    which = events.is_among(alert_events.c.id, bundle.event_ids)
    message = compose(conn, settings, bundle.kind, which)
    if message is None:
        conn.execute(alert_events.update().where(which).values(delivery=None))
        return False
    alert_id = queue_message(
        conn, settings, now, bundle.kind, message.title, message.body, bundle.tags, bundle.domain_id
    )
    conn.execute(alert_events.update().where(which).values(alert_id=alert_id))
    return settings.notify_urls is not None
