"""The calls to a Dagster instance that have no public form. pyproject.toml caps the version."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dagster as dg


@dataclass(frozen=True)
class Daemon:
    """`id` is new at each start. It and `beat_at` are None until the first heartbeat."""

    id: str | None
    beat_at: float | None
    has_errors: bool


@dataclass(frozen=True)
class RunningSchedule:
    name: str
    cron: str
    # Its last tick, or the moment at which it was started.
    active_at: float
    last_tick_failed: bool


def daemons(instance: dg.DagsterInstance) -> dict[str, Daemon]:
    beats = instance.get_daemon_heartbeats()
    found = {name: Daemon(b.daemon_id, b.timestamp, bool(b.errors)) for name, b in beats.items()}
    silent = Daemon(None, None, has_errors=False)
    return {name: found.get(name, silent) for name in instance.get_required_daemon_types()}


def running_schedules(instance: dg.DagsterInstance) -> Iterator[RunningSchedule]:
    for state in instance.all_instigator_state():
        if state.is_running and state.instigator_type.value == "SCHEDULE":
            data: Any = state.instigator_data
            ticks = instance.get_ticks(state.instigator_origin_id, state.selector_id, limit=1)
            active_at = max([data.start_timestamp or 0, *(tick.timestamp for tick in ticks)])
            failed = any(tick.is_failure for tick in ticks)
            yield RunningSchedule(state.instigator_name, data.cron_schedule, active_at, failed)


def is_stopped(instance: dg.DagsterInstance, schedule: str) -> bool:
    states = instance.all_instigator_state()
    return any(s.instigator_name == schedule and s.status.value == "STOPPED" for s in states)


def tag_run(instance: dg.DagsterInstance, run_id: str, key: str, value: str) -> None:
    instance.add_run_tags(run_id, {key: value})


def cancel_run(instance: dg.DagsterInstance, run_id: str, message: str) -> None:
    """Makes a started run end as canceled, not failed."""
    run = instance.get_run_by_id(run_id)
    if run and run.status is dg.DagsterRunStatus.STARTED:
        instance.report_run_canceling(run, message)


def end_run(instance: dg.DagsterInstance, run: dg.DagsterRun, message: str) -> None:
    """Records the end of a run that has no process to do so, and frees its pool slots."""
    is_canceled = run.status is dg.DagsterRunStatus.CANCELING
    (instance.report_run_canceled if is_canceled else instance.report_run_failed)(run, message)
    instance.event_log_storage.free_concurrency_slots_for_run(run.run_id)


def free_leaked_slots(instance: dg.DagsterInstance) -> None:
    """Dagster's daemon does this too, but `pricetrail run` has none."""
    for run_id in instance.event_log_storage.get_concurrency_run_ids():
        run = instance.get_run_by_id(run_id)
        if run is None or run.is_finished:
            instance.event_log_storage.free_concurrency_slots_for_run(run_id)


def run_logs_folder(instance: dg.DagsterInstance) -> Path:
    """Holds a folder for each run, named by its id."""
    return Path(instance.storage_directory())
