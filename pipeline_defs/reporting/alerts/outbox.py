"""Gathers events into messages, and queues each in the transaction that writes it."""

from datetime import datetime, timedelta

import sqlalchemy as sa

from pipeline_defs.daily import latest_tick
from pipeline_defs.db.database import Database
from pipeline_defs.db.locks import lock_until_commit
from pipeline_defs.db.tables.catalog import ItemState, tracked_items
from pipeline_defs.db.tables.reporting import (
    AlertKind,
    AlertStatus,
    Delivery,
    EventKind,
    alert_events,
    price_alerts,
)
from pipeline_defs.db.tables.work import WorkStatus, work_items
from pipeline_defs.reporting.alerts import events
from pipeline_defs.reporting.alerts.messages import compose
from pipeline_defs.reporting.alerts.rules import rules_in_force
from pipeline_defs.settings import Settings
from pipeline_defs.stages import Stage
from pipeline_defs.work.holds import is_paused
from pipeline_defs.work.queue import enqueue, enqueue_from, has_status

# No round of checks, however slow or stuck, holds a message back for longer.
LONGEST_HOLD = timedelta(hours=6)
# Long enough for a confirming check or a back-off, but not for a quota that returns tomorrow.
_SOON = timedelta(minutes=15)

_event, _item, _alert = alert_events.c, tracked_items.c, price_alerts.c
_WAITING = _event.delivery.is_not(None) & _event.alert_id.is_(None)
_AT_ONCE = _WAITING & (_event.delivery == Delivery.AT_ONCE)
_OF_CHANGES = _AT_ONCE & (_event.kind == EventKind.CHANGE)


def enqueue_due(db: Database, settings: Settings) -> int:
    """Queues the alerts that are ready, and the undelivered ones whose next try is due."""
    now = db.now()
    with db.begin() as conn:
        lock_until_commit(conn, "alert outbox")
        rules = rules_in_force(conn)
        events.note_changes(conn, rules, now)
        events.note_failing_items(conn, rules, now)
        events.note_incidents(conn, rules, now)
        ready = _ready(conn, settings, now)
        if ready:
            # A site's last check may have committed between the two looks above.
            events.note_changes(conn, rules, now)
        posted = sum(_post(conn, settings, now, *each) for each in ready)
        return posted + enqueue_undelivered(conn, due_by=now)


def enqueue_undelivered(conn: sa.Connection, due_by: datetime | None = None) -> int:
    is_due = _alert.retry_at.is_not(None) if due_by is None else _alert.retry_at <= due_by
    wanted = sa.select(_alert.id.label("key")).where(is_due)
    return enqueue_from(conn, Stage.ALERT, wanted, only_if_idle=True)


def _ready(
    conn: sa.Connection, settings: Settings, now: datetime
) -> list[tuple[AlertKind, sa.ColumnElement[bool], int | None]]:
    """For each message that may go out now: its kind, its events, and its site if it has one."""
    waiting = set(conn.execute(sa.select(_event.delivery, _event.kind).where(_WAITING).distinct()))
    if not waiting:
        return []
    at_once = {kind for delivery, kind in waiting if delivery is Delivery.AT_ONCE}
    checks = _checks_under_way(conn)
    ready: list[tuple[AlertKind, sa.ColumnElement[bool], int | None]] = []
    for site in _settled_sites(conn, checks, now):
        on_site = _event.item_id.in_(sa.select(_item.id).where(_item.domain_id == site))
        ready.append((AlertKind.CHANGES, _OF_CHANGES & on_site, site))
    failing = _AT_ONCE & (_event.kind == EventKind.FAILING)
    if EventKind.FAILING in at_once and _has_settled(conn, failing, checks, now):
        ready.append((AlertKind.FAILING, failing, None))
    if at_once & {EventKind.INCIDENT_OPENED, EventKind.INCIDENT_CLOSED}:
        ready.append((AlertKind.INCIDENTS, _AT_ONCE & _event.incident_id.is_not(None), None))
    has_digest = any(delivery is Delivery.DIGEST for delivery, _ in waiting)
    if has_digest and _is_digest_due(conn, latest_tick(settings, now), checks, now):
        ready.append((AlertKind.DIGEST, _WAITING & (_event.delivery == Delivery.DIGEST), None))
    return ready


def _checks_under_way(conn: sa.Connection) -> sa.Select[int]:
    """The items whose checks may still add to a message."""
    work = work_items.c
    is_under_way = has_status(WorkStatus.PROCESSING)
    if not is_paused(conn):
        is_under_way |= has_status(WorkStatus.QUEUED) & (work.due_at <= sa.func.now() + _SOON)
    is_check = work.stage.in_([Stage.PRICE_CHECK, Stage.MODEL_READ])
    return sa.select(work.key).where(is_check, is_under_way)


def _settled_sites(conn: sa.Connection, checks: sa.Select[int], now: datetime) -> list[int]:
    """A site's changes wait for its other pages, so that a site-wide sale is one message."""
    other = tracked_items.alias("other")
    is_busy = sa.exists().where(other.c.domain_id == _item.domain_id, other.c.id.in_(checks))
    return list(
        conn.scalars(
            sa.select(_item.domain_id)
            .join_from(alert_events, tracked_items, _item.id == _event.item_id)
            .where(_OF_CHANGES)
            .group_by(_item.domain_id)
            .having((sa.func.min(_event.noted_at) <= now - LONGEST_HOLD) | ~is_busy)
            .order_by(sa.func.min(_event.id))
        )
    )


def _has_settled(
    conn: sa.Connection, which: sa.ColumnElement[bool], checks: sa.Select[int], now: datetime
) -> bool:
    is_overdue = sa.exists().where(which, _event.noted_at <= now - LONGEST_HOLD)
    return bool(conn.scalar(sa.select(is_overdue | ~checks.exists())))


def _is_digest_due(
    conn: sa.Connection, tick: datetime, checks: sa.Select[int], now: datetime
) -> bool:
    """Once between two daily ticks, when the day's round of checks is over."""
    was_sent = sa.exists().where(_alert.kind == AlertKind.DIGEST, _alert.created_at >= tick)
    if conn.scalar(sa.select(was_sent)):
        return False
    unchecked = sa.exists().where(_item.state == ItemState.ACTIVE, _item.last_checked_at < tick)
    return now >= tick + LONGEST_HOLD or not conn.scalar(sa.select(unchecked | checks.exists()))


def _post(
    conn: sa.Connection,
    settings: Settings,
    now: datetime,
    kind: AlertKind,
    which: sa.ColumnElement[bool],
    site: int | None,
) -> bool:
    """Whether a message was queued. With no URL it is only recorded, and never sent later."""
    message = compose(conn, kind, which)
    if message is None:
        conn.execute(alert_events.update().where(which).values(delivery=None))
        return False
    can_send = settings.notify_urls is not None
    alert_id = conn.execute(
        price_alerts.insert()
        .values(
            kind=kind,
            domain_id=site,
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
