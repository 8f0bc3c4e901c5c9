"""Claims, renews and ends leases on queued work.

A lease gives one process an item until it expires. All times are Postgres's, since machines' clocks
differ.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from uuid import UUID

import sqlalchemy as sa

from pipeline_defs.config.stages import Stage
from pipeline_defs.db.tables.base import storable
from pipeline_defs.db.tables.work import WorkStatus
from pipeline_defs.work.handler import Item

CRASHED = "Its process died, or lost its lease, while working on it."

_NO_LEASE = "in_flight = false, lease_token = NULL, lease_holder = NULL, lease_expires_at = NULL"


@dataclass(frozen=True)
class LeaseHolder:
    """The drain that a lease belongs to."""

    id: UUID
    stage: Stage
    run_id: str | None
    lease_secs: float


@dataclass(frozen=True, slots=True)
class Completion:
    """The state in which a leased item leaves `processing`."""

    item: Item
    status: WorkStatus
    outcome: str | None = None
    failed: bool = False
    error: str | None = None
    waiting_for: str | None = None
    delay_secs: float = 0
    duration_secs: float | None = None


_CLAIM = sa.text("""
    WITH picked AS MATERIALIZED (
        SELECT id FROM work_items
        WHERE stage = :stage AND status = 'queued' AND due_at <= now()
          AND (lane IS NULL OR lane <> ALL(CAST(:busy_lanes AS text[])))
        ORDER BY priority, id LIMIT :limit
        FOR UPDATE SKIP LOCKED
    ), claimed AS (
        UPDATE work_items SET
            status = 'processing', repeat = false, run_id = :run_id,
            lease_token = gen_random_uuid(), lease_holder = :holder,
            lease_expires_at = now() + make_interval(secs => :lease_secs)
        WHERE id = ANY(ARRAY(SELECT id FROM picked))
        RETURNING id, key, lane, lease_token, attempts, suspect, priority
    )
    SELECT id, key, lane, lease_token, attempts, suspect FROM claimed ORDER BY priority, id
""")


def claim(
    conn: sa.Connection, holder: LeaseHolder, limit: int, busy_lanes: Collection[str] = ()
) -> list[Item]:
    """Leases up to `limit` due items, skipping the lanes that already have items waiting."""
    recover_expired(conn)
    rows = conn.execute(
        _CLAIM,
        {
            "stage": holder.stage.value,
            "busy_lanes": list(busy_lanes),
            "limit": limit,
            "run_id": holder.run_id,
            "holder": holder.id,
            "lease_secs": holder.lease_secs,
        },
    )
    return [Item(*row) for row in rows]


_RECOVER = sa.text(f"""
    UPDATE work_items SET
        status = 'queued', suspect = suspect OR in_flight, due_at = least(due_at, now()),
        error = CASE WHEN in_flight THEN :crashed ELSE error END, {_NO_LEASE}
    WHERE id = ANY(ARRAY(
        SELECT id FROM work_items
        WHERE status = 'processing' AND (lease_expires_at <= now() OR run_id = :dead_run_id)
        FOR UPDATE SKIP LOCKED
    ))
""")


def recover_expired(conn: sa.Connection, dead_run_id: str | None = None) -> int:
    """Requeues work whose lease has expired, and all work of a run that is known to be dead."""
    return conn.execute(_RECOVER, {"crashed": CRASHED, "dead_run_id": dead_run_id}).rowcount


_START = sa.text("""
    UPDATE work_items SET attempts = attempts + CAST(NOT in_flight AS int), in_flight = true
    WHERE id = ANY(:ids) AND lease_token = ANY(:tokens) AND lease_expires_at > now()
    RETURNING lease_token
""")


def start(conn: sa.Connection, items: Sequence[Item]) -> set[UUID]:
    """Counts an attempt for each item that is still ours, and returns their tokens."""
    ours = {"ids": [item.id for item in items], "tokens": [item.token for item in items]}
    return set(conn.scalars(_START, ours))


# A row that is locked is being committed, and waiting for it would let the others expire.
_RENEW = sa.text("""
    UPDATE work_items SET lease_expires_at = now() + make_interval(secs => :lease_secs)
    WHERE id = ANY(ARRAY(
        SELECT id FROM work_items
        WHERE status = 'processing' AND lease_holder = :holder AND lease_expires_at > now()
        FOR UPDATE SKIP LOCKED
    ))
""")


def renew(conn: sa.Connection, holder: LeaseHolder) -> None:
    conn.execute(_RENEW, {"holder": holder.id, "lease_secs": holder.lease_secs})


_END = sa.text(f"""
    UPDATE work_items AS item SET
        status = CASE WHEN result.status = 'done' AND repeat THEN 'queued' ELSE result.status END,
        attempts = CASE
            WHEN result.status = 'done' THEN 0
            WHEN result.waiting_for IS NOT NULL THEN attempts - CAST(in_flight AS int)
            ELSE attempts END,
        suspect = suspect AND result.status <> 'done',
        repeat = false,
        due_at = now() + make_interval(secs => result.delay_secs),
        outcome = result.outcome,
        error = result.error,
        waiting_for = result.waiting_for,
        failed = CASE WHEN result.waiting_for IS NULL THEN result.failed ELSE item.failed END,
        finished_at = CASE WHEN result.waiting_for IS NULL THEN now() ELSE finished_at END,
        duration_secs = coalesce(result.duration_secs, item.duration_secs),
        {_NO_LEASE}
    FROM unnest(
        CAST(:tokens AS uuid[]), CAST(:statuses AS text[]), CAST(:outcomes AS text[]),
        CAST(:failed AS boolean[]), CAST(:errors AS text[]), CAST(:waits AS text[]),
        CAST(:delays AS float8[]), CAST(:durations AS float8[])
    ) AS result(token, status, outcome, failed, error, waiting_for, delay_secs, duration_secs)
    WHERE item.id = ANY(:ids) AND item.lease_token = result.token AND item.lease_expires_at > now()
    RETURNING result.token
""")


def end(conn: sa.Connection, completions: Sequence[Completion]) -> set[UUID]:
    """Ends the items whose leases are still ours, and returns their tokens.

    Only those may have their results stored, and only in this transaction.
    """
    columns = {
        "ids": [each.item.id for each in completions],
        "tokens": [each.item.token for each in completions],
        "statuses": [each.status.value for each in completions],
        "outcomes": [each.outcome and str(each.outcome) for each in completions],
        "failed": [each.failed for each in completions],
        "errors": [each.error and storable(each.error) for each in completions],
        "waits": [each.waiting_for and storable(each.waiting_for) for each in completions],
        "delays": [float(each.delay_secs) for each in completions],
        "durations": [each.duration_secs for each in completions],
    }
    return set(conn.scalars(_END, columns))


_RELEASE = sa.text(f"""
    UPDATE work_items SET
        status = 'queued', attempts = attempts - CAST(in_flight AS int), {_NO_LEASE}
    WHERE id = ANY(ARRAY(
        SELECT id FROM work_items WHERE status = 'processing' AND lease_holder = :holder
        FOR UPDATE SKIP LOCKED
    ))
""")


def release(conn: sa.Connection, holder: LeaseHolder) -> int:
    """Requeues all items that the drain has leased, without counting an attempt."""
    return conn.execute(_RELEASE, {"holder": holder.id}).rowcount
