"""Decides which waiting events share a message, and when it may go out."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

import sqlalchemy as sa

from pipeline_defs.daily import latest_tick
from pipeline_defs.db.tables.catalog import ItemState, tracked_items
from pipeline_defs.db.tables.reporting import (
    AlertKind,
    Delivery,
    EventKind,
    alert_events,
    price_alerts,
)
from pipeline_defs.db.tables.work import WorkStatus, work_items
from pipeline_defs.settings import Settings
from pipeline_defs.stages import Stage
from pipeline_defs.work.holds import is_paused
from pipeline_defs.work.queue import has_status

# No round of checks, however slow or stuck, holds a message back for longer.
LONGEST_HOLD = timedelta(hours=6)
# Long enough for a confirming check or a back-off, but not for a quota that returns tomorrow.
_SOON = timedelta(minutes=15)

_KINDS = {
    EventKind.CHANGE: AlertKind.CHANGES,
    EventKind.FAILING: AlertKind.FAILING,
    EventKind.INCIDENT_OPENED: AlertKind.INCIDENTS,
    EventKind.INCIDENT_CLOSED: AlertKind.INCIDENTS,
}

_event, _item = alert_events.c, tracked_items.c


@dataclass(frozen=True)
class Bundle:
    kind: AlertKind
    domain_id: int | None
    waiting_since: datetime
    event_ids: list[int] = field(default_factory=list)
    tags: set[str] = field(default_factory=set)


def has_waiting_events(conn: sa.Connection) -> bool:
    return bool(conn.scalar(sa.select(sa.exists().where(_is_waiting()))))


def sites_being_checked(conn: sa.Connection) -> set[int]:
    """Those whose checks may still add to a message."""
    work = work_items.c
    is_under_way = has_status(WorkStatus.PROCESSING)
    if not is_paused(conn):
        is_under_way |= has_status(WorkStatus.QUEUED) & (work.due_at <= sa.func.now() + _SOON)
    is_check = work.stage.in_([Stage.PRICE_CHECK, Stage.MODEL_READ])
    sites = sa.select(_item.domain_id).where(_item.id == work.key, is_check, is_under_way)
    return set(conn.scalars(sites.distinct()))


def ready_bundles(
    conn: sa.Connection, settings: Settings, now: datetime, busy_sites: set[int]
) -> list[Bundle]:
    def is_ready(bundle: Bundle) -> bool:
        is_overdue = now - bundle.waiting_since >= LONGEST_HOLD
        match bundle.kind:
            case AlertKind.CHANGES:
                # Waiting for the site's other pages makes a site-wide sale one message.
                return is_overdue or bundle.domain_id not in busy_sites
            case AlertKind.FAILING:
                return is_overdue or not busy_sites
            case AlertKind.DIGEST:
                return _is_digest_due(conn, latest_tick(settings, now), now, bool(busy_sites))
            case _:
                return True

    return [bundle for bundle in _waiting_bundles(conn) if is_ready(bundle)]


def _is_waiting() -> sa.ColumnElement[bool]:
    return _event.delivery.is_not(None) & _event.alert_id.is_(None)


def _waiting_bundles(conn: sa.Connection) -> list[Bundle]:
    rows = conn.execute(
        sa.select(*_event["id", "kind", "delivery", "tag", "noted_at"], _item.domain_id)
        .outerjoin(tracked_items, _item.id == _event.item_id)
        .where(_is_waiting())
        .order_by(_event.id)
    )
    bundles: dict[tuple[AlertKind, int | None], Bundle] = {}
    for row in rows:
        kind = AlertKind.DIGEST if row.delivery is Delivery.DIGEST else _KINDS[row.kind]
        site = row.domain_id if kind is AlertKind.CHANGES else None
        bundle = bundles.setdefault((kind, site), Bundle(kind, site, row.noted_at))
        bundle.event_ids.append(row.id)
        bundle.tags.add(row.tag)
    return list(bundles.values())


def _is_digest_due(conn: sa.Connection, tick: datetime, now: datetime, is_checking: bool) -> bool:
    """Once between two daily ticks, when the day's round of checks is over."""
    alert = price_alerts.c
    was_sent = sa.exists().where(alert.kind == AlertKind.DIGEST, alert.created_at >= tick)
    if conn.scalar(sa.select(was_sent)):
        return False
    unchecked = sa.exists().where(_item.state == ItemState.ACTIVE, _item.last_checked_at < tick)
    return now >= tick + LONGEST_HOLD or not (is_checking or conn.scalar(sa.select(unchecked)))
