"""The parts of upkeep that ask Dagster about its daemons, schedules and runs."""

import shutil
from collections.abc import Collection, Iterable
from datetime import datetime, timedelta
from pathlib import Path

import dagster as dg
from cronsim import CronSim
from dagster._core.definitions.run_request import InstigatorType
from dagster._core.scheduler.instigation import (
    InstigatorState,
    ScheduleInstigatorData,
    TickStatus,
)

from pipeline_defs.upkeep.retention import OTHER_RUN_LOGS, UPKEEP_RUNS

_Status = dg.DagsterRunStatus
_FINISHED = [_Status.SUCCESS, _Status.FAILURE, _Status.CANCELED]
# Each daemon beats every 30 seconds.
_DAEMON_SILENCE = timedelta(minutes=3)
_TICK_GRACE = timedelta(minutes=5)


def silent_daemons(instance: dg.DagsterInstance, now: datetime) -> dict[str, str]:
    """A message for each of Dagster's daemons that has stopped beating or reports errors."""
    heartbeats, troubles = instance.get_daemon_heartbeats(), {}
    for name in instance.get_required_daemon_types():
        heartbeat = heartbeats.get(name)
        if heartbeat is None or heartbeat.timestamp < (now - _DAEMON_SILENCE).timestamp():
            troubles[name] = f"Dagster's {name} daemon is silent. Restart `pricetrail up`."
        elif heartbeat.errors:
            troubles[name] = f"Dagster's {name} daemon reports errors. See Deployment in its UI."
    return troubles


def troubled_schedules(instance: dg.DagsterInstance, now: datetime) -> dict[str, str]:
    """A message for each running schedule that is overdue or failing. `now` is in their zone."""
    states = instance.all_instigator_state(instigator_type=InstigatorType.SCHEDULE)
    found = {s.instigator_name: _trouble(instance, s, now) for s in states if s.is_running}
    return {name: f"The schedule {name} {trouble}." for name, trouble in found.items() if trouble}


def _trouble(instance: dg.DagsterInstance, state: InstigatorState, now: datetime) -> str | None:
    data = state.instigator_data
    assert isinstance(data, ScheduleInstigatorData)
    ticks = instance.get_ticks(state.instigator_origin_id, state.selector_id, limit=1)
    due = next(CronSim(str(data.cron_schedule), now - _TICK_GRACE, reverse=True))
    if max(data.start_timestamp or 0, ticks[0].timestamp if ticks else 0) < due.timestamp():
        return f"is overdue: it did not fire at {due:%Y-%m-%d %H:%M %Z}"
    if ticks and ticks[0].status is TickStatus.FAILURE:
        return "failed at its last tick"
    if last_run_failed(instance, state.instigator_name):
        return "fires, but its last run failed"
    return None


def last_run_failed(instance: dg.DagsterInstance, job_name: str) -> bool:
    ended = dg.RunsFilter(job_name=job_name, statuses=[_Status.SUCCESS, _Status.FAILURE])
    return any(run.is_failure for run in instance.get_runs(ended, limit=1))


def prune_runs(instance: dg.DagsterInstance, job_names: Collection[str], now: datetime) -> int:
    """Deletes these jobs' old runs, with their events and logs."""
    old = [
        run_id
        for name in job_names
        for run_id in instance.get_run_ids(
            dg.RunsFilter(job_name=name, statuses=_FINISHED, updated_before=now - UPKEEP_RUNS)
        )
    ]
    storage = Path(instance.storage_directory())
    for run_id in old:
        instance.delete_run(run_id)
    _remove(storage / run_id for run_id in old)
    logs_before = (now - OTHER_RUN_LOGS).timestamp()
    _remove(logs for logs in storage.glob("*/compute_logs") if logs.stat().st_mtime < logs_before)
    return len(old)


def _remove(folders: Iterable[Path]) -> None:
    for folder in list(folders):
        shutil.rmtree(folder, ignore_errors=True)
