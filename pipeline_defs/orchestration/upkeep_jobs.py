"""The upkeep jobs that make no asset. Each is one step, which reports what it did as metadata."""

import time
from collections.abc import Callable, Mapping
from zoneinfo import ZoneInfo

import dagster as dg

from pipeline_defs.logs import get_logger
from pipeline_defs.orchestration import jobs, run_history, tags
from pipeline_defs.orchestration.console import USE_CONSOLE
from pipeline_defs.orchestration.liveness import reap_dead_runs
from pipeline_defs.orchestration.resources.postgres import PostgresResource
from pipeline_defs.orchestration.retries import RETRY_POLICY, retry_only_faults
from pipeline_defs.tracking.rounds import close_stale_rounds
from pipeline_defs.upkeep.incidents import IncidentKind, close_incidents, open_subjects, reconcile
from pipeline_defs.upkeep.metrics import collect_metrics
from pipeline_defs.upkeep.monitoring import monitor_system
from pipeline_defs.upkeep.performance import record_performance
from pipeline_defs.upkeep.retention import prune_tables
from pipeline_defs.work.leases import recover_expired

log = get_logger(__name__)

_Figures = Mapping[str, float]


def _upkeep_job(
    task: Callable[[PostgresResource, dg.DagsterInstance], _Figures],
) -> dg.JobDefinition:
    name = task.__name__

    @dg.op(name=f"{name}_step", out=dg.Out(dg.Nothing), retry_policy=RETRY_POLICY)
    @retry_only_faults
    def step(context: dg.OpExecutionContext, postgres: PostgresResource) -> None:
        began = time.monotonic()
        figures = dict(task(postgres, context.instance))
        secs = round(time.monotonic() - began, 2)
        log.info("upkeep done", stage=name, counts=figures, duration_secs=secs)
        context.log_event(dg.AssetObservation("system_health", name, metadata=figures))

    @dg.job(
        name=name, description=task.__doc__, config=USE_CONSOLE, tags={tags.ONE_AT_A_TIME: name}
    )
    def job() -> None:
        step()

    return job


@_upkeep_job
def performance_monitoring(postgres: PostgresResource, _: dg.DagsterInstance) -> _Figures:
    """Stores each stage's throughput, median and 95th-percentile time, and error rate."""
    return record_performance(postgres.database())


@_upkeep_job
def system_monitoring(postgres: PostgresResource, instance: dg.DagsterInstance) -> _Figures:
    """Opens and closes incidents: backlog age, error rate, dead items, stale prices, quota."""
    db, kind = postgres.database(), IncidentKind.RUN_FAILED
    failed = db.transact(open_subjects, kind)
    mended = [job for job in failed if not run_history.last_run_failed(instance, job)]
    counts = monitor_system(db, postgres.settings())
    counts["incidents_closed"] += db.transact(close_incidents, kind, mended, db.now())
    return counts


@_upkeep_job
def metrics_collection(postgres: PostgresResource, _: dg.DagsterInstance) -> _Figures:
    """Stores queue depths, outcomes and model use, which /metrics serves."""
    return {"samples": collect_metrics(postgres.database(), postgres.settings())}


@_upkeep_job
def sweeper_stale_jobs(postgres: PostgresResource, instance: dg.DagsterInstance) -> _Figures:
    """Clears expired leases, and the rounds of checks and Dagster runs whose process died."""
    db = postgres.database()
    return {
        "dead_runs": reap_dead_runs(db, instance),
        "expired_leases": db.transact(recover_expired),
        "closed_rounds": close_stale_rounds(db),
    }


@_upkeep_job
def cleanup_maintenance(postgres: PostgresResource, instance: dg.DagsterInstance) -> _Figures:
    """Prunes finished work, old metrics and upkeep's own runs. Never price history."""
    db = postgres.database()
    names = [jobs.health_monitoring.name, *(job.name for job in UPKEEP_JOBS)]
    return {**prune_tables(db), "dagster_runs": run_history.prune_runs(instance, names, db.now())}


@_upkeep_job
def scheduler_health_check(postgres: PostgresResource, instance: dg.DagsterInstance) -> _Figures:
    """Opens and closes incidents for silent daemons, and schedules that are overdue or failing."""
    db = postgres.database()
    now = db.now().astimezone(ZoneInfo(postgres.settings().scheduler_timezone))
    daemons = run_history.silent_daemons(instance, now)
    schedules = run_history.troubled_schedules(instance, now)
    counts = db.transact(reconcile, IncidentKind.DAEMON, daemons, now)
    counts.update(db.transact(reconcile, IncidentKind.SCHEDULE, schedules, now))
    return counts


UPKEEP_JOBS = (
    performance_monitoring,
    system_monitoring,
    metrics_collection,
    sweeper_stale_jobs,
    cleanup_maintenance,
    scheduler_health_check,
)
