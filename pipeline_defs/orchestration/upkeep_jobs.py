"""The upkeep jobs that make no asset. Each is one step, which reports what it did as metadata."""

import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import dagster as dg
from cronsim import CronSim

from pipeline_defs.orchestration import internals, jobs, tags
from pipeline_defs.orchestration.runs.liveness import reap_dead_runs
from pipeline_defs.orchestration.runs.retries import RETRY_POLICY, retry_only_transient
from pipeline_defs.runtime.logs import get_logger
from pipeline_defs.tracking.rounds import close_stale_rounds
from pipeline_defs.upkeep.backup import back_up_daily
from pipeline_defs.upkeep.health import monitor_system
from pipeline_defs.upkeep.incidents import IncidentKind, close_incidents, open_subjects, reconcile
from pipeline_defs.upkeep.metrics import collect_metrics, record_performance
from pipeline_defs.upkeep.retention import OTHER_RUN_LOGS, UPKEEP_RUNS, prune_tables
from pipeline_defs.work.leases import recover_expired
from pipeline_defs.work.worker import Worker

log = get_logger(__name__)

# The job that Dagster makes up for the Materialize button.
READABLE_NAMES = {"__ASSET_JOB": "Materialize in Dagster's UI"}

# Each daemon sends a heartbeat every 30 seconds.
_HEARTBEAT_TIMEOUT = timedelta(minutes=3)
_TICK_GRACE = timedelta(minutes=5)

_Counts = Mapping[str, float]
_ENDED = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE]


def _upkeep_job(task: Callable[[Worker, dg.DagsterInstance], _Counts]) -> dg.JobDefinition:
    name = task.__name__

    @dg.op(name=f"{name}_step", out=dg.Out(dg.Nothing), retry_policy=RETRY_POLICY)
    @retry_only_transient
    def step(context: dg.OpExecutionContext, worker: dg.ResourceParam[Worker]) -> None:
        began = time.monotonic()
        counts = dict(task(worker, context.instance))
        secs = round(time.monotonic() - began, 2)
        log.info("upkeep done", stage=name, counts=counts, duration_secs=secs)
        context.log_event(dg.AssetObservation("system_health", name, metadata=counts))

    @dg.job(
        name=name,
        description=task.__doc__,
        config=jobs.USE_CONSOLE,
        tags={tags.ONE_AT_A_TIME: name},
    )
    def job() -> None:
        step()

    return job


@_upkeep_job
def performance_monitoring(worker: Worker, _: dg.DagsterInstance) -> _Counts:
    """Stores each stage's throughput, median and 95th-percentile time, and error rate."""
    return record_performance(worker.db)


@_upkeep_job
def system_monitoring(worker: Worker, instance: dg.DagsterInstance) -> _Counts:
    """Opens and closes incidents: backlog age, error rate, dead items, stale prices, quota."""
    db, kind = worker.db, IncidentKind.RUN_FAILED
    job_names = {readable: name for name, readable in READABLE_NAMES.items()}
    failed = db.transact(open_subjects, kind)
    fixed = [name for name in failed if not _last_run_failed(instance, job_names.get(name, name))]
    counts = monitor_system(db, worker.settings)
    counts["incidents_closed"] += db.transact(close_incidents, kind, fixed, db.now())
    return counts


@_upkeep_job
def metrics_collection(worker: Worker, _: dg.DagsterInstance) -> _Counts:
    """Stores queue depths, outcomes and model use, which /metrics serves."""
    return {"samples": collect_metrics(worker.db, worker.settings)}


@_upkeep_job
def sweeper_stale_jobs(worker: Worker, instance: dg.DagsterInstance) -> _Counts:
    """Clears expired leases, and the rounds of checks and Dagster runs whose process died."""
    db = worker.db
    return {
        "dead_runs": reap_dead_runs(db, instance),
        "expired_leases": db.transact(recover_expired),
        "closed_rounds": close_stale_rounds(db),
    }


@_upkeep_job
def cleanup_maintenance(worker: Worker, instance: dg.DagsterInstance) -> _Counts:
    """Prunes finished work, old metrics and upkeep's own runs. Never price history."""
    now, logs, pruned = worker.db.now(), internals.run_logs_folder(instance), 0
    ended = [*_ENDED, dg.DagsterRunStatus.CANCELED]
    for job in (jobs.health_monitoring, *_UPKEEP_JOBS):
        old = dg.RunsFilter(job_name=job.name, statuses=ended, updated_before=now - UPKEEP_RUNS)
        for record in instance.get_run_records(old):
            instance.delete_run(record.dagster_run.run_id)
            shutil.rmtree(logs / record.dagster_run.run_id, ignore_errors=True)
            pruned += 1
    for folder in list(logs.glob("*/compute_logs")):
        if folder.stat().st_mtime < (now - OTHER_RUN_LOGS).timestamp():
            shutil.rmtree(folder, ignore_errors=True)
    return {**prune_tables(worker.db), "dagster_runs": pruned}


@_upkeep_job
def scheduler_health_check(worker: Worker, instance: dg.DagsterInstance) -> _Counts:
    """Opens and closes incidents for silent daemons, and schedules that are overdue or failing."""
    db = worker.db
    now = db.now().astimezone(ZoneInfo(worker.settings.scheduler_timezone))
    daemons = dict(_daemon_problems(instance, now))
    schedules = dict(_schedule_problems(instance, now))
    counts = db.transact(reconcile, IncidentKind.DAEMON, daemons, now)
    counts.update(db.transact(reconcile, IncidentKind.SCHEDULE, schedules, now))
    return counts


@_upkeep_job
def daily_backup(worker: Worker, _: dg.DagsterInstance) -> _Counts:
    """Writes the day's backup and prunes old ones. A failure opens an incident."""
    return back_up_daily(worker.db, worker.settings)


_UPKEEP_JOBS = (
    daily_backup,
    performance_monitoring,
    system_monitoring,
    metrics_collection,
    sweeper_stale_jobs,
    cleanup_maintenance,
    scheduler_health_check,
)


def _daemon_problems(instance: dg.DagsterInstance, now: datetime) -> Iterator[tuple[str, str]]:
    for kind, daemon in internals.daemons(instance).items():
        name = kind.lower().replace("_", " ").removesuffix(" daemon")
        if (daemon.heartbeat_at or 0) < (now - _HEARTBEAT_TIMEOUT).timestamp():
            yield name, f"Dagster's {name} daemon is silent. Restart `pricetrail up`."
        elif daemon.has_errors:
            yield name, f"Dagster's {name} daemon reports errors. See Deployment in its UI."


def _schedule_problems(instance: dg.DagsterInstance, now: datetime) -> Iterator[tuple[str, str]]:
    """`now` is in the schedules' time zone."""
    for schedule in internals.running_schedules(instance):
        name, due = schedule.name, next(CronSim(schedule.cron, now - _TICK_GRACE, reverse=True))
        if schedule.active_at < due.timestamp():
            yield name, f"The schedule {name} did not fire at {due:%Y-%m-%d %H:%M %Z}."
        elif schedule.last_tick_failed:
            yield name, f"The schedule {name} failed at its last tick."
        elif _last_run_failed(instance, name):
            yield name, f"The schedule {name} fires, but its last run failed."


def _last_run_failed(instance: dg.DagsterInstance, job_name: str) -> bool:
    last = instance.get_run_records(dg.RunsFilter(job_name=job_name, statuses=_ENDED), limit=1)
    return any(record.dagster_run.is_failure for record in last)
