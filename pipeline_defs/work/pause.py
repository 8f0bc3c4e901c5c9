"""Stores whether price checks are paused.

The state of Dagster's `daily_extraction` schedule decides that. This copy in Postgres is for code
that cannot ask Dagster, such as a running worker.
"""

from datetime import datetime

import sqlalchemy as sa

from pipeline_defs.config.stages import Stage
from pipeline_defs.db import bulk
from pipeline_defs.db.locks import Lock, lock_until_commit
from pipeline_defs.db.tables.work import scheduler_state

PAUSED_STAGES = frozenset({Stage.PRICE_CHECK, Stage.MODEL_READ})


def paused_since(conn: sa.Connection) -> datetime | None:
    since: datetime | None = conn.scalar(sa.select(scheduler_state.c.paused_at))
    return since


def is_paused(conn: sa.Connection) -> bool:
    return paused_since(conn) is not None


def lock_pause(conn: sa.Connection) -> None:
    """Take this before asking Dagster, so that an older answer never overwrites a newer one."""
    lock_until_commit(conn, Lock.PAUSE)


def is_pause_restored(conn: sa.Connection) -> bool:
    return bool(conn.scalar(sa.select(scheduler_state.c.is_pause_restored)))


def mark_pause_restored(conn: sa.Connection, is_restored: bool) -> None:
    conn.execute(scheduler_state.update().values(is_pause_restored=is_restored))


def record_pause(conn: sa.Connection, paused: bool) -> None:
    """Stores the schedule's state. A pause from a backup stays until the schedule is stopped."""
    if is_pause_restored(conn):
        mark_pause_restored(conn, not paused)
    elif paused != is_paused(conn):
        since = sa.func.clock_timestamp() if paused else None
        bulk.upsert(conn, scheduler_state, paused_at=since)
