"""Detects runs whose process has died, marks them failed, and releases what they held.

Dagster leaves a killed run STARTED, with its pool slots. So each run holds an advisory lock, which
Postgres frees as soon as the process ends.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg
import sqlalchemy as sa

from pipeline_defs.db.database import Database
from pipeline_defs.db.locks import Lock, ProcessLock, is_held, lock_until_commit
from pipeline_defs.orchestration import internals, tags
from pipeline_defs.runtime.logs import get_logger
from pipeline_defs.work.leases import recover_expired

log = get_logger(__name__)

Status = dg.DagsterRunStatus
_UNFINISHED = [Status.QUEUED, Status.NOT_STARTED, Status.STARTING, Status.STARTED, Status.CANCELING]

# A run takes its lock just after it has STARTED, and releases it just before it ends.
_UNLOCKED_SECS = 60
# A live run that lost its connection takes its lock again well within this time.
_RELOCK_SECS = 4


def unfinished_runs(instance: dg.DagsterInstance, job_name: str) -> int:
    return len(instance.get_run_records(dg.RunsFilter(job_name=job_name, statuses=_UNFINISHED)))


@contextmanager
def run_lock(db: Database, instance: dg.DagsterInstance, run_id: str) -> Iterator[None]:
    lock = ProcessLock(db.engine, Lock.RUN.of(run_id))
    try:
        if lock.acquire():
            internals.tag_run(instance, run_id, tags.LOCKED, run_id)
        yield
    finally:
        try:
            internals.tag_run(instance, run_id, tags.LOCKED, "")
        finally:
            lock.release()


def reap_dead_runs(db: Database, instance: dg.DagsterInstance) -> int:
    """Fails each run whose lock is free, and frees its slots and its leases."""
    # A queued run has no process yet, and Dagster's run monitoring times out a STARTING one.
    with_process = dg.RunsFilter(statuses=[Status.NOT_STARTED, Status.STARTED, Status.CANCELING])
    run_ids = [record.dagster_run.run_id for record in instance.get_run_records(with_process)]
    suspects = [run_id for run_id in run_ids if db.transact(_seems_dead, instance, run_id)]
    if suspects:
        time.sleep(_RELOCK_SECS)
    reaped = sum(db.transact(_reap_if_dead, instance, run_id) for run_id in suspects)
    internals.free_leaked_slots(instance)
    return reaped


def end_if_unlocked(conn: sa.Connection, instance: dg.DagsterInstance, run: dg.DagsterRun) -> None:
    """Ends the run at once. The caller must know that no process is about to take its lock."""
    if not is_held(conn, Lock.RUN.of(run.run_id)):
        _end_run(conn, instance, run)


def _end_run(conn: sa.Connection, instance: dg.DagsterInstance, run: dg.DagsterRun) -> None:
    """Records that the run's process is gone, and releases its leases and slots."""
    message = "This run's process died. Its unfinished work is back in the queue."
    items = recover_expired(conn, run.run_id)
    internals.end_run(instance, run, message)
    log.warning("dead run cleared", run_id=run.run_id, job=run.job_name, items=items)


def _reap_if_dead(conn: sa.Connection, instance: dg.DagsterInstance, run_id: str) -> bool:
    lock_until_commit(conn, Lock.DEAD_RUNS)
    if run := _seems_dead(conn, instance, run_id):
        _end_run(conn, instance, run)
    return run is not None


def _seems_dead(
    conn: sa.Connection, instance: dg.DagsterInstance, run_id: str
) -> dg.DagsterRun | None:
    if is_held(conn, Lock.RUN.of(run_id)):
        return None
    record = instance.get_run_record_by_id(run_id)
    if record is None or record.dagster_run.is_finished:
        return None
    lost_its_lock = record.dagster_run.tags.get(tags.LOCKED) == run_id
    is_stale = time.time() - record.update_timestamp.timestamp() > _UNLOCKED_SECS
    return record.dagster_run if lost_its_lock or is_stale else None
