"""Whether anything is keeping time. A sensor's tick proves both the daemon and the code alive."""

from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from pipeline_defs.db.tables.work import scheduler_state

# Several of the watchdog's ticks, so that a busy machine is not taken for a dead one.
SILENCE = timedelta(seconds=45)


def beat(conn: sa.Connection) -> None:
    now = {"beat_at": sa.func.now()}
    statement = insert(scheduler_state).values(now)
    conn.execute(statement.on_conflict_do_update(index_elements=["id"], set_=now))


def stop_beating(conn: sa.Connection) -> None:
    """For whoever saw the daemon end, so that nobody has to wait out the silence."""
    conn.execute(scheduler_state.update().values(beat_at=None))


def is_beating(conn: sa.Connection) -> bool:
    return bool(conn.scalar(sa.select(scheduler_state.c.beat_at > sa.func.now() - SILENCE)))


def was_ever_started(conn: sa.Connection) -> bool:
    return conn.scalar(sa.select(scheduler_state.c.id)) is not None
