"""Adds work to the queue, and reports its backlog."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import Insert, insert

from pipeline_defs.config.stages import Stage
from pipeline_defs.db.tables.work import WorkStatus, work_items

_item = work_items.c


def has_status(status: WorkStatus) -> sa.ColumnElement[bool]:
    """Uses a literal: with a bound value, a prepared statement cannot use the partial indexes."""
    return _item.status == sa.literal_column(f"'{status.value}'")


def enqueue(
    conn: sa.Connection,
    stage: Stage,
    key: int,
    *,
    lane: str | None = None,
    priority: int = 0,
    delay_secs: float = 0,
) -> None:
    """Queues the item, or repeats it if it is running. Dead work stays dead until it is retried."""
    statement = insert(work_items).values(
        stage=stage,
        key=key,
        lane=lane,
        priority=priority,
        due_at=sa.func.now() + timedelta(seconds=delay_secs),
    )
    conn.execute(_merged(statement, only_if_idle=False))


def enqueue_from(
    conn: sa.Connection,
    stage: Stage,
    wanted: sa.Select[*tuple[Any, ...]],
    *,
    only_if_idle: bool = False,
) -> int:
    """`enqueue` for each row of a query, and the number of items affected.

    The query gives a distinct `key` a row, and may give `lane` and `priority`. With
    `only_if_idle`, work that is already queued or processing is left as it is, which suits a
    caller that asks again and again for whatever is due.
    """
    rows = wanted.subquery()
    # In key order, so that two callers lock the same rows in the same order.
    values = sa.select(sa.literal(stage.value), *rows.c).order_by(rows.c.key)
    statement = insert(work_items).from_select(["stage", *rows.c.keys()], values)
    merged = _merged(statement, only_if_idle).execution_options(preserve_rowcount=True)
    return conn.execute(merged).rowcount


def _merged(statement: Insert, only_if_idle: bool) -> Insert:
    new = statement.excluded
    is_done = has_status(WorkStatus.DONE)
    is_delayed = _item.error.is_not(None) | _item.waiting_for.is_not(None)
    return statement.on_conflict_do_update(
        index_elements=[_item.stage, _item.key],
        set_={
            "status": sa.case((is_done, WorkStatus.QUEUED.value), else_=_item.status),
            "repeat": has_status(WorkStatus.PROCESSING),
            "lane": sa.func.coalesce(new.lane, _item.lane),
            "priority": sa.case(
                (is_done, new.priority), else_=sa.func.least(new.priority, _item.priority)
            ),
            "due_at": sa.case(
                (is_done, new.due_at),
                (is_delayed, _item.due_at),
                else_=sa.func.least(new.due_at, _item.due_at),
            ),
        },
        where=is_done if only_if_idle else ~has_status(WorkStatus.DEAD),
    )


def retry_dead(
    conn: sa.Connection, *, stage: Stage | None = None, ids: Collection[int] | None = None
) -> int:
    """Gives dead work a fresh set of attempts."""
    statement = (
        work_items.update()
        .where(has_status(WorkStatus.DEAD))
        .values(status=WorkStatus.QUEUED, attempts=0, error=None, due_at=sa.func.now())
    )
    if stage is not None:
        statement = statement.where(_item.stage == stage)
    if ids is not None:
        statement = statement.where(_item.id.in_(ids))
    return conn.execute(statement).rowcount


@dataclass(frozen=True)
class Backlog:
    """A stage's unfinished work."""

    due: int = 0
    later: int = 0
    processing: int = 0
    dead: int = 0
    oldest_due_secs: float = 0
    # How long until the first of the work that is not due yet.
    next_due_secs: float | None = None

    @property
    def unfinished(self) -> int:
        return self.due + self.later + self.processing


def backlogs(conn: sa.Connection) -> dict[Stage, Backlog]:
    """Every stage's backlog. Work whose lease has expired counts as due."""
    now = sa.func.now()
    queued, processing = has_status(WorkStatus.QUEUED), has_status(WorkStatus.PROCESSING)
    dead = has_status(WorkStatus.DEAD)
    due_at = sa.case((processing, _item.lease_expires_at), (queued, _item.due_at))
    is_later = queued & (due_at > now)
    rows = conn.execute(
        sa.select(
            _item.stage,
            sa.func.count().filter(due_at <= now),
            sa.func.count().filter(is_later),
            sa.func.count().filter(processing & (due_at > now)),
            sa.func.count().filter(dead),
            sa.func.coalesce(_seconds(now - sa.func.min(due_at).filter(due_at <= now)), 0),
            _seconds(sa.func.min(due_at).filter(is_later) - now),
        )
        .where(queued | processing | dead)
        .group_by(_item.stage)
    )
    found = {row.stage: Backlog(*row[1:]) for row in rows}
    return {stage: found.get(stage, Backlog()) for stage in Stage}


_COUNT_DUE = sa.text("""
    SELECT count(*) FROM (
        SELECT FROM work_items WHERE stage = :stage AND status = 'queued' AND due_at <= now()
        UNION ALL
        SELECT FROM work_items
        WHERE stage = :stage AND status = 'processing' AND lease_expires_at <= now()
        LIMIT :limit
    ) AS due
""")


def count_due(conn: sa.Connection, stage: Stage, limit: int) -> int:
    """How much of a stage's work is due, counted no further than `limit`."""
    return int(conn.execute(_COUNT_DUE, {"stage": stage.value, "limit": limit}).scalar_one())


def finished_since(conn: sa.Connection, moment: datetime) -> Counter[Stage]:
    is_over = _item.status.in_([WorkStatus.DONE, WorkStatus.DEAD]) & (_item.finished_at >= moment)
    rows = conn.execute(
        sa.select(_item.stage, sa.func.count()).where(is_over).group_by(_item.stage)
    )
    return Counter(dict(rows.all()))


def secs_until_due(conn: sa.Connection, stage: Stage) -> float | None:
    """How long until the stage's next queued item is due; None if it has none."""
    first = sa.func.min(_item.due_at)
    return conn.scalar(
        sa.select(_seconds(first - sa.func.now())).where(
            _item.stage == stage, has_status(WorkStatus.QUEUED)
        )
    )


def _seconds(interval: sa.ColumnElement[Any]) -> sa.ColumnElement[float]:
    return sa.cast(sa.extract("epoch", interval), sa.Double)
