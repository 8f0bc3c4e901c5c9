"""The sensors that watch the system itself."""

import dagster as dg

from pipeline_defs.logs import redact
from pipeline_defs.orchestration import jobs
from pipeline_defs.orchestration.instance import size_extraction_pool
from pipeline_defs.orchestration.liveness import reap_dead_runs
from pipeline_defs.orchestration.pausing import sync_pause
from pipeline_defs.orchestration.resources.postgres import PostgresResource
from pipeline_defs.orchestration.schedules import full_refresh_timer
from pipeline_defs.orchestration.timers import Decision, sensor_status, unfinished_runs
from pipeline_defs.settings import Settings
from pipeline_defs.upkeep.heartbeat import beat
from pipeline_defs.upkeep.incidents import IncidentKind, open_incident
from pipeline_defs.upkeep.scheduler import Scheduler

_LONGEST_CAUSE = 300


@dg.sensor(minimum_interval_seconds=10, default_status=dg.DefaultSensorStatus.RUNNING)
def watchdog(context: dg.SensorEvaluationContext, postgres: PostgresResource) -> dg.SkipReason:
    """Shows that the daemon is alive, and clears up after runs that died. Launches nothing."""
    db = postgres.database()
    sync_pause(db, context.instance)
    Scheduler(postgres.settings(), db).apply_restored_pause()
    db.transact(beat)
    size_extraction_pool(context.instance, postgres.settings())
    return dg.SkipReason(f"Dead runs cleared: {reap_dead_runs(db, context.instance)}.")


@dg.run_failure_sensor(minimum_interval_seconds=30, default_status=dg.DefaultSensorStatus.RUNNING)
def run_failure_incident(context: dg.RunFailureSensorContext, postgres: PostgresResource) -> None:
    """Records an incident for a job whose run failed. `system_monitoring` closes it."""
    db, run = postgres.database(), context.dagster_run
    errors = [event.step_failure_data.error for event in context.get_step_failure_events()]
    causes = [(error.cause or error).message for error in errors if error]
    cause = causes[0] if causes else context.failure_event.message or ""
    cause = " ".join(redact(cause, postgres.settings().secrets()).split())[:_LONGEST_CAUSE]
    message = f"A run of {run.job_name} failed ({run.run_id[:8]}): {cause}"
    db.transact(open_incident, IncidentKind.RUN_FAILED, run.job_name, message, db.now())


def refresh_on_startup(settings: Settings) -> dg.SensorDefinition:
    @dg.sensor(
        name="refresh_on_startup",
        job=jobs.full_refresh,
        minimum_interval_seconds=30,
        default_status=sensor_status(settings),
    )
    def sensor(context: dg.SensorEvaluationContext, postgres: PostgresResource) -> Decision:
        """Launches one `full_refresh` each time that the daemon starts."""
        if not settings.run_on_startup:
            return dg.SkipReason("RUN_ON_STARTUP is false.")
        # The daemon takes a new id when it starts, and keeps it when the code is reloaded.
        heartbeat = context.instance.get_daemon_heartbeats().get("SENSOR")
        if heartbeat is None or heartbeat.daemon_id == context.cursor:
            return dg.SkipReason("This start has had its refresh.")
        if unfinished_runs(context.instance, jobs.full_refresh.name):
            return dg.SkipReason("Waiting for an earlier refresh to end, or to be found dead.")
        context.update_cursor(heartbeat.daemon_id)
        return full_refresh_timer(settings).evaluate(context.instance, postgres)

    return sensor
