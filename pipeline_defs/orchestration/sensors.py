"""The sensors: one for each stage, to launch runs while work is due, and three system-wide."""

import math
import time
from collections.abc import Callable

import dagster as dg

from pipeline_defs.catalog.discovery import stages as discovery
from pipeline_defs.companies import deep_scan, domain_scan
from pipeline_defs.config.settings import Settings
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.database import Database
from pipeline_defs.orchestration import internals, jobs
from pipeline_defs.orchestration.resources import PostgresResource, shared_database
from pipeline_defs.orchestration.runs.liveness import reap_dead_runs, unfinished_runs
from pipeline_defs.orchestration.runs.retries import failure_cause
from pipeline_defs.orchestration.schedules import (
    DISABLED,
    TickResult,
    Timer,
    all_months,
    sensor_status,
)
from pipeline_defs.orchestration.storage import size_extraction_pool
from pipeline_defs.orchestration.upkeep_jobs import READABLE_NAMES
from pipeline_defs.reporting.alerts import outbox
from pipeline_defs.runtime.redaction import redact
from pipeline_defs.tracking import rounds
from pipeline_defs.tracking.model import stage as model_read
from pipeline_defs.upkeep.incidents import IncidentKind, open_incident
from pipeline_defs.upkeep.scheduler import DAILY_EXTRACTION, Scheduler, beat
from pipeline_defs.work.pause import PAUSED_STAGES, is_paused, lock_pause, record_pause
from pipeline_defs.work.queue import count_due

# The stages whose work also falls due by itself, as time passes.
_ENQUEUE_DUE: dict[Stage, Callable[[Database, Settings], int]] = {
    Stage.DEEP_SCAN: deep_scan.enqueue_due,
    Stage.DOMAIN: domain_scan.enqueue_due,
    Stage.DOMAIN_SITEMAP: discovery.enqueue_due,
    Stage.PRICE_CHECK: rounds.enqueue_due,
    Stage.MODEL_READ: model_read.enqueue_due,
    Stage.ALERT: outbox.enqueue_due,
}
_ENQUEUE_EVERY_SECS = 20
# A stage whose runs keep failing is tried once a minute, not on every tick.
_FAILURES_IN_A_ROW = 3
_BACKOFF_SECS = 60
_MAX_CAUSE_LENGTH = 300

_PAUSED = dg.SkipReason("Price checks are paused.")


def build_sensors(settings: Settings) -> list[dg.SensorDefinition]:
    @dg.sensor(
        job=jobs.full_refresh, minimum_interval_seconds=30, default_status=sensor_status(settings)
    )
    def refresh_on_startup(
        context: dg.SensorEvaluationContext, postgres: PostgresResource
    ) -> TickResult:
        """Launches one `full_refresh` each time that the daemon starts."""
        if not settings.run_on_startup:
            return dg.SkipReason("RUN_ON_STARTUP is false.")
        daemon_id = internals.daemons(context.instance)["SENSOR"].id
        if daemon_id in (None, context.cursor):
            return dg.SkipReason("The refresh for this start has already run.")
        if unfinished_runs(context.instance, jobs.full_refresh.name):
            return dg.SkipReason("Waiting for an earlier refresh to end, or to be found dead.")
        context.update_cursor(daemon_id)
        timer = Timer(settings, jobs.full_refresh, all_months)
        return timer.evaluate(context.instance, postgres.database())

    stages = [_stage_sensor(stage, settings) for stage in settings.stages]
    return [*stages, refresh_on_startup, watchdog, run_failure_incident]


@dg.sensor(minimum_interval_seconds=10, default_status=dg.DefaultSensorStatus.RUNNING)
def watchdog(context: dg.SensorEvaluationContext, postgres: PostgresResource) -> dg.SkipReason:
    """Records the daemon's heartbeat, and cleans up after runs that died. Leave it on."""
    db = postgres.database()
    _sync_pause(db, context.instance)
    Scheduler(postgres.settings(), db).apply_restored_pause()
    db.transact(beat)
    size_extraction_pool(context.instance, postgres.settings())
    return dg.SkipReason(f"Dead runs cleared: {reap_dead_runs(db, context.instance)}.")


@dg.run_failure_sensor(minimum_interval_seconds=30, default_status=dg.DefaultSensorStatus.RUNNING)
def run_failure_incident(context: dg.RunFailureSensorContext, postgres: PostgresResource) -> None:
    """Records an incident for a job whose run failed. `system_monitoring` closes it."""
    db, run, failures = postgres.database(), context.dagster_run, context.get_step_failure_events()
    name = READABLE_NAMES.get(run.job_name, run.job_name)
    cause = failure_cause(failures[0]) if failures else context.failure_event.message or ""
    cause = " ".join(redact(cause, postgres.settings().secrets()).split())[:_MAX_CAUSE_LENGTH]
    step = f" at {failures[0].step_key}" if failures else ""
    message = f"A run of {name} failed{step} ({run.run_id[:8]}): {cause}"
    db.transact(open_incident, IncidentKind.RUN_FAILED, name, message, db.now())


def _stage_sensor(stage: Stage, settings: Settings) -> dg.SensorDefinition:
    job, limits = jobs.stage_job(stage), settings.stages[stage]

    @dg.sensor(
        name=f"{stage}_sensor",
        job=job,
        description=f"Launches up to {limits.max_instances} runs while {stage.name} work is due.",
        minimum_interval_seconds=max(round(limits.interval_minutes * 60), 1),
        default_status=sensor_status(settings),
    )
    def sensor(context: dg.SensorEvaluationContext) -> TickResult:
        if not settings.scheduler_enabled:
            return DISABLED
        # No resource, and no `context.instance` until work is due: building them would be most
        # of what an idle tick costs.
        db = shared_database(settings)
        if stage in PAUSED_STAGES and db.transact(is_paused):
            return _PAUSED
        enqueued_at = float(context.cursor or 0)
        if stage in _ENQUEUE_DUE and abs(time.time() - enqueued_at) >= _ENQUEUE_EVERY_SECS:
            _ENQUEUE_DUE[stage](db, settings)
            context.update_cursor(str(time.time()))
        due = db.transact(count_due, stage, limits.batch_size * limits.max_instances)
        if not due:
            return dg.SkipReason("No work is due.")
        if stage in PAUSED_STAGES and _sync_pause(db, context.instance):
            return _PAUSED
        if unfinished_runs(context.instance, job.name) >= math.ceil(due / limits.batch_size):
            return dg.SkipReason("Enough runs are under way for the work that is due.")
        if _keeps_failing(context.instance, job.name):
            return dg.SkipReason("The last runs failed. Waiting for a minute.")
        return dg.RunRequest()

    return sensor


def _keeps_failing(instance: dg.DagsterInstance, job_name: str) -> bool:
    last = instance.get_run_records(dg.RunsFilter(job_name=job_name), limit=_FAILURES_IN_A_ROW)
    all_failed = sum(record.dagster_run.is_failure for record in last) == _FAILURES_IN_A_ROW
    return all_failed and time.time() - last[0].update_timestamp.timestamp() < _BACKOFF_SECS


def _sync_pause(db: Database, instance: dg.DagsterInstance) -> bool:
    """Pause means that the daily schedule is stopped. This copies that state to Postgres."""
    with db.begin() as conn:
        lock_pause(conn)
        record_pause(conn, internals.is_stopped(instance, DAILY_EXTRACTION))
        return is_paused(conn)
