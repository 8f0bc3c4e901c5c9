"""Groups waiting alert events into messages, and queues each once it is ready to be sent.

A message and its work item are written in one transaction, so none is lost or queued twice.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime, timedelta

import sqlalchemy as sa

from pipeline_defs.clients.notify import ALL
from pipeline_defs.config.settings import Settings
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.bulk import any_of
from pipeline_defs.db.database import Database
from pipeline_defs.db.locks import Lock, lock_until_commit
from pipeline_defs.db.tables.catalog import ItemState, tracked_items
from pipeline_defs.db.tables.reporting import (
    AlertKind,
    AlertStatus,
    Delivery,
    EventKind,
    alert_deliveries,
    alert_events,
    price_alerts,
)
from pipeline_defs.db.tables.work import WorkStatus, work_items
from pipeline_defs.reporting.alerts import events
from pipeline_defs.reporting.alerts.messages import compose
from pipeline_defs.reporting.alerts.rules import rules_in_force
from pipeline_defs.work.daily import latest_tick
from pipeline_defs.work.pause import is_paused
from pipeline_defs.work.queue import enqueue, enqueue_from, has_status, retry_dead

# Few enough for one tick of a sensor. The rest keep waiting.
_MAX_PER_CALL = 200

# A message waits no longer than this for checks to finish, even if they are stuck.
MAX_DELAY = timedelta(hours=6)
# Long enough for a confirming check or a backoff, but not for a quota that returns tomorrow.
_SOON = timedelta(minutes=15)
_KINDS = {
    EventKind.CHANGE: AlertKind.CHANGES,
    EventKind.FAILING: AlertKind.FAILING,
    EventKind.INCIDENT_OPENED: AlertKind.INCIDENTS,
    EventKind.INCIDENT_CLOSED: AlertKind.INCIDENTS,
}
_alert, _event, _item = price_alerts.c, alert_events.c, tracked_items.c
_IS_WAITING = _event.delivery.is_not(None) & _event.alert_id.is_(None)


@dataclass(frozen=True)
class _Bundle:
    """Events that share one message."""

    kind: AlertKind
    domain_id: int | None
    waiting_since: datetime
    event_ids: list[int] = field(default_factory=list)
    tags: set[str] = field(default_factory=set)


def enqueue_due(db: Database, settings: Settings, most: int | None = _MAX_PER_CALL) -> int:
    """Queues the alerts that are ready, and the undelivered ones whose retry is due."""
    now = db.now()
    with db.begin() as conn:
        lock_until_commit(conn, Lock.ALERT_OUTBOX)
        ready = _ready_bundles(conn, settings, now)[:most]
        queued = sum(_queue_bundle(conn, settings, bundle, now) for bundle in ready)
        return queued + enqueue_undelivered(conn, due_by=now)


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
    is_unanswered = (delivery.alert_id == any_of(ids)) & delivery.delivered_at.is_(None)
    conn.execute(alert_deliveries.delete().where(is_unanswered))
    its_work = sa.select(work.id).where(work.stage == Stage.ALERT, work.key == any_of(ids))
    retry_dead(conn, ids=conn.scalars(its_work).all())
    wanted = sa.select(_alert.id.label("key")).where(_alert.id == any_of(ids))
    enqueue_from(conn, Stage.ALERT, wanted)
    return len(ids)


def dismiss(conn: sa.Connection, which: sa.ColumnElement[bool]) -> int:
    """Stops trying to deliver alerts, and counts them."""
    ended = price_alerts.update().where(which).values(status=AlertStatus.DISMISSED, retry_at=None)
    return conn.execute(ended).rowcount


def _queue_bundle(conn: sa.Connection, settings: Settings, bundle: _Bundle, now: datetime) -> bool:
    """Whether a message was queued for sending."""
    which = alert_events.c.id == any_of(bundle.event_ids)
    message = compose(conn, settings, bundle.kind, which)
    if message is None:
        conn.execute(alert_events.update().where(which).values(delivery=None))
        return False
    alert_id = queue_message(
        conn, settings, now, bundle.kind, message.title, message.body, bundle.tags, bundle.domain_id
    )
    conn.execute(alert_events.update().where(which).values(alert_id=alert_id))
    return settings.notify_urls is not None


def _sites_being_checked(conn: sa.Connection) -> set[int]:
    """The sites whose running or queued checks may still add to a message."""
    work = work_items.c
    is_under_way = has_status(WorkStatus.PROCESSING)
    if not is_paused(conn):
        is_under_way |= has_status(WorkStatus.QUEUED) & (work.due_at <= sa.func.now() + _SOON)
    is_check = work.stage.in_([Stage.PRICE_CHECK, Stage.MODEL_READ])
    sites = sa.select(_item.domain_id).where(_item.id == work.key, is_check, is_under_way)
    return set(conn.scalars(sites.distinct()))


def _ready_bundles(conn: sa.Connection, settings: Settings, now: datetime) -> list[_Bundle]:
    """Records new events, and returns the bundles that may be sent now."""
    rules = rules_in_force(conn)
    events.record_changes(conn, rules, now)
    events.record_failing_items(conn, rules, now)
    events.record_incidents(conn, rules, now)
    if not conn.scalar(sa.select(sa.exists().where(_IS_WAITING))):
        return []
    busy_sites = _sites_being_checked(conn)
    # Again, since a site's last check may have committed between the two queries above.
    events.record_changes(conn, rules, now)

    def is_ready(bundle: _Bundle) -> bool:
        is_overdue = now - bundle.waiting_since >= MAX_DELAY
        match bundle.kind:
            case AlertKind.CHANGES:
                # Waiting for the site's other pages makes a site-wide sale one message.
                return is_overdue or bundle.domain_id not in busy_sites
            case AlertKind.FAILING:
                return is_overdue or not busy_sites
            case AlertKind.DIGEST:
                return _is_digest_due(conn, latest_tick(settings, now), now, bool(busy_sites))
        return True

    return [bundle for bundle in _waiting_bundles(conn) if is_ready(bundle)]


def _waiting_bundles(conn: sa.Connection) -> list[_Bundle]:
    rows = conn.execute(
        sa.select(*_event["id", "kind", "delivery", "tag", "noted_at"], _item.domain_id)
        .outerjoin(tracked_items, _item.id == _event.item_id)
        .where(_IS_WAITING)
        .order_by(_event.id)
    )
    bundles: dict[tuple[AlertKind, int | None], _Bundle] = {}
    for row in rows:
        kind = AlertKind.DIGEST if row.delivery is Delivery.DIGEST else _KINDS[row.kind]
        site = row.domain_id if kind is AlertKind.CHANGES else None
        bundle = bundles.setdefault((kind, site), _Bundle(kind, site, row.noted_at))
        bundle.event_ids.append(row.id)
        bundle.tags.add(row.tag)
    return list(bundles.values())


def _is_digest_due(conn: sa.Connection, tick: datetime, now: datetime, is_checking: bool) -> bool:
    """The digest is sent once a day, when that day's checks have finished."""
    was_sent = sa.exists().where(_alert.kind == AlertKind.DIGEST, _alert.created_at >= tick)
    if conn.scalar(sa.select(was_sent)):
        return False
    unchecked = sa.exists().where(_item.state == ItemState.ACTIVE, _item.last_checked_at < tick)
    return now >= tick + MAX_DELAY or not (is_checking or conn.scalar(sa.select(unchecked)))
