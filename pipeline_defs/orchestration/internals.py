"""Wraps the parts of Dagster that Pricetrail needs and that have no public API.

No other module may import from Dagster's private packages. pyproject.toml pins Dagster to the
minor version that this was tested with: run the whole suite before raising it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import dagster as dg
from dagster._core.storage.base_storage import DagsterStorage
from dagster._core.storage.local_compute_log_manager import LocalComputeLogManager
from dagster._core.storage.noop_compute_log_manager import NoOpComputeLogManager
from dagster._serdes import ConfigurableClass, ConfigurableClassData

if TYPE_CHECKING:
    from starlette.types import ASGIApp

__all__ = [
    "ConfigurableClass",
    "ConfigurableClassData",
    "DagsterStorage",
    "LocalComputeLogManager",
    "NoOpComputeLogManager",
]


@dataclass(frozen=True)
class Daemon:
    """`id` is new at each start. It and `heartbeat_at` are None until the first heartbeat."""

    id: str | None
    heartbeat_at: float | None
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


def asset_names(definitions: dg.Definitions, selection: dg.AssetSelection) -> set[str]:
    return {key.to_user_string() for key in selection.resolve(definitions.resolve_asset_graph())}


def tag_run(instance: dg.DagsterInstance, run_id: str, key: str, value: str) -> None:
    instance.add_run_tags(run_id, {key: value})


def cancel_run(instance: dg.DagsterInstance, run_id: str, message: str) -> None:
    """Makes a launched run end as canceled, not failed."""
    run = instance.get_run_by_id(run_id)
    if run and run.status in (dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED):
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


def set_pool_limit(instance: dg.DagsterInstance, pool: str, limit: int) -> None:
    storage = instance.event_log_storage
    if (pool, limit) not in [(each.name, each.limit) for each in storage.get_pool_limits()]:
        storage.set_concurrency_slots(pool, limit)


@contextmanager
def webserver_app(instance: dg.DagsterInstance, workspace: Path) -> Iterator["ASGIApp"]:
    """Dagster's UI and GraphQL API. Its own command can only serve them on an unguarded port."""
    # Imported here, since every run imports this module and none needs these.
    from dagster._core.workspace.context import WorkspaceProcessContext
    from dagster._core.workspace.load_target import WorkspaceFileTarget
    from dagster_webserver.app import create_app_from_workspace_process_context

    with WorkspaceProcessContext(
        instance,
        WorkspaceFileTarget(paths=[str(workspace)]),
        version=dg.__version__,
        code_server_log_level="WARNING",
    ) as context:
        yield create_app_from_workspace_process_context(context)
