"""Stores incidents: operational problems that stay open, without duplicates, until they end."""

from collections import Counter
from collections.abc import Collection, Mapping
from datetime import datetime
from enum import StrEnum

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from pipeline_defs.db.tables.upkeep import incidents
from pipeline_defs.runtime.logs import get_logger

log = get_logger(__name__)

_IS_OPEN = incidents.c.closed_at.is_(None)


class IncidentKind(StrEnum):
    BACKLOG = "backlog"
    ERROR_RATE = "error_rate"
    DEAD_ITEMS = "dead_items"
    STALE_PRICES = "stale_prices"
    UNDELIVERED_ALERTS = "undelivered_alerts"
    QUOTA = "quota"
    HEALTH = "health"
    RUN_FAILED = "run_failed"
    DAEMON = "daemon"
    SCHEDULE = "schedule"
    BACKUP = "backup"


def open_incident(
    conn: sa.Connection, kind: IncidentKind, subject: str, message: str, now: datetime
) -> bool:
    """Returns whether it is new. If it is already open, only its message is updated."""
    statement = (
        insert(incidents)
        .values(kind=kind, subject=subject, message=message, opened_at=now)
        .on_conflict_do_update(
            index_elements=["kind", "subject"], index_where=_IS_OPEN, set_={"message": message}
        )
        .returning(sa.literal_column("xmax = 0", sa.Boolean))
    )
    is_new = conn.execute(statement).scalar_one()
    if is_new:
        log.warning("incident opened", kind=kind.value, subject=subject, message=message)
    return is_new


def close_incidents(
    conn: sa.Connection, kind: IncidentKind, subjects: Collection[str], now: datetime
) -> int:
    closing = incidents.update().where(_IS_OPEN, incidents.c.subject.in_(subjects))
    return conn.execute(closing.filter_by(kind=kind).values(closed_at=now)).rowcount


def open_subjects(conn: sa.Connection, kind: IncidentKind) -> set[str]:
    return set(conn.scalars(sa.select(incidents.c.subject).where(_IS_OPEN).filter_by(kind=kind)))


def open_messages(conn: sa.Connection) -> list[str]:
    return list(conn.scalars(sa.select(incidents.c.message).where(_IS_OPEN).order_by("id")))


def reconcile(
    conn: sa.Connection, kind: IncidentKind, messages: Mapping[str, str], now: datetime
) -> Counter[str]:
    """Opens an incident for each subject in `messages`, and closes the kind's other incidents."""
    opened = sum(open_incident(conn, kind, *each, now) for each in messages.items())
    closed = close_incidents(conn, kind, open_subjects(conn, kind) - messages.keys(), now)
    return Counter(incidents_opened=opened, incidents_closed=closed, incidents_open=len(messages))
